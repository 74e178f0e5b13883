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
             Instant planned_at, Joiner& joiner, RowOutput& output);

  // Whether only reading can tell if its topic is still the same one.
  bool unchecked() const { return unchecked_; }
  bool has_records() const { return read_.offsets.first < read_.offsets.end; }
  bool halted() const { return progress_.halt.has_value(); }
  // Reads to the range's end, or about `most_bytes` of it, and after the first record only while `has_room`.
  Status ReadOn(int64_t most_bytes, const std::function<bool()>& has_room);

  const std::optional<Outage>& outage() const { return outage_; }
  // But for its dead letters.
  const StreamProgress& progress() const { return progress_; }

 private:
  // Gives the offset of the first record that it has left, if any.
  Result<std::optional<int64_t>> JoinHeld(const std::function<bool()>& has_room);
  std::optional<Halt> TimeFault(const stream::Record& record) const;

  const ExecutionContext& context_;
  const StreamConfig& config_;
  Side side_;
  bool continues_on_error_;
  Instant latest_time_;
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
