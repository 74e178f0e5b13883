#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "plugins/stream_join/row_output.h"

namespace tamp::stream_join {

// Passes one topic's range to the joiner, a stretch at a time.
class SideReader {
 public:
  // Its arguments must outlive it. `log_end` is where the partition has just been seen to end.
  SideReader(const WorkOrder& order, const ExecutionContext& context, const Config& config, Side side, int64_t log_end,
             Joiner& joiner, RowOutput& output);

  // Whether only reading can tell if its topic is still the same one.
  bool unchecked() const { return unchecked_; }
  bool has_records() const { return read_.offsets.first < read_.offsets.end; }
  bool halted() const { return progress_.halt.has_value(); }
  // Reads until the range ends, or `wants_more`, which is asked now and then, says no.
  Status ReadOn(const std::function<bool(int64_t bytes_read)>& wants_more);

  const std::optional<Outage>& outage() const { return outage_; }
  // But for its dead letters.
  const StreamProgress& progress() const { return progress_; }

 private:
  Status JoinHeld();

  const ExecutionContext& context_;
  const StreamConfig& config_;
  Side side_;
  bool continues_on_error_;
  Joiner& joiner_;
  RowOutput& output_;
  intake::Decoder screen_;
  intake::HeldRecords held_;
  StreamRead read_;  // What is left of it.
  bool unchecked_;
  StreamProgress progress_;
  std::optional<Outage> outage_;
};

}  // namespace tamp::stream_join
