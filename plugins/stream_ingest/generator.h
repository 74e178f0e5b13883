#pragma once

#include <cstdint>

#include "common/plugin/generator.h"

namespace tamp::stream_ingest {

// The table's partitions from one stream to the next.
inline constexpr int32_t kPartitionsPerStream = 10'000;

// The table's partition for one of the stream at that place in its config.
constexpr int32_t TablePartition(size_t stream, int32_t partition) {
  return static_cast<int32_t>(stream) * kPartitionsPerStream + partition;
}

// One subtask for each free partition whose unread records are due.
Plan PlanReads(const PlanInput& input);

}  // namespace tamp::stream_ingest
