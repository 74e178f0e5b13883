#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "common/plugin/executor.h"
#include "common/stream/stream.h"

namespace tamp::intake {

// How far a scan got, and what it found out about the log.
struct Scan {
  int64_t next_offset = 0;  // Every record below it was passed on.
  std::optional<Halt> halt;
  std::optional<OffsetRange> lost;
  bool restarted = false;
  std::optional<Outage> outage;
};

struct ScanRequest {
  const StreamConfig& config;
  const StreamRead& read;
  stream::ReadOptions options;
  int64_t stop_before = INT64_MAX;  // Even if the read's range goes further.
  // Takes the record, and says whether it wants another.
  std::function<bool(const stream::Record&)> take;
};

// Makes sure that the log is still the one that the table has been reading, and passes on the records of the range.
// It stops early when the context winds down, after about 30 seconds, or at an outage. Lost offsets and a replaced
// topic are acted on only before the first record: otherwise they end the scan, and the next one finds them.
Result<Scan> ScanLog(const ScanRequest& request, const ExecutionContext& context);

// The halt at a record that cannot be stored, with what to do about it. `fault` has only the cause as its detail.
Halt HaltAt(const StreamRead& read, int64_t offset, const Halt& fault);

}  // namespace tamp::intake
