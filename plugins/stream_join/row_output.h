#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/intake/dead_letters.h"
#include "common/intake/decoder.h"
#include "common/intake/segment_sink.h"
#include "plugins/stream_join/joiner.h"

namespace tamp::stream_join {

// The largest value that a record may have on this minion.
int64_t MaxValueBytes(const ExecutionContext& context);

// The files of one attempt: its segment, and each side's dead letters. Without Finish it leaves none.
class RowOutput {
 public:
  // Its arguments must outlive it.
  RowOutput(const WorkOrder& order, const ExecutionContext& context, const Config& config);

  // These two fail, and set `refusal`, at a row that breaks the table's rules, unless the table continues on errors.
  Status Add(const Row& row);
  Status Flush();
  const std::optional<Halt>& refusal() const { return refusal_; }

  intake::DeadLetters& dead_letters(Side side) { return dead_letters_[side]; }

  // After Flush. Sets the proposal's segment and its account of the rows.
  Status Finish(Proposal& proposal);

 private:
  Status Refuse(size_t row, const std::string& cause);

  const WorkOrder& order_;
  const ExecutionContext& context_;
  const Config& config_;
  intake::Decoder decoder_;
  intake::SegmentSink sink_;
  BySide<intake::DeadLetters> dead_letters_;
  int64_t row_overhead_bytes_;

  // Of each row: its left record if it has one, with the headers of both, and then the right one if it has both.
  intake::HeldRecords upper_;
  intake::HeldRecords lower_;
  std::vector<Side> upper_sides_;
  std::vector<stream::Header> headers_;
  int64_t refused_rows_ = 0;
  std::optional<Halt> refusal_;
};

}  // namespace tamp::stream_join
