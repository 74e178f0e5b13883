#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "common/plugin/executor.h"

namespace tamp::keys {

struct LiveKeys {
  std::map<int32_t, int64_t> by_partition;  // Distinct keys, for each partition that has any.
  int64_t split_keys = 0;                   // Those that are in more than one partition.
  int64_t rows_read = 0;                    // Live rows, with a key or without.
  int64_t rows_without_key = 0;             // Live rows with a null in the key.

  int64_t total() const;
};

enum class Partitions : uint8_t { kApart, kAsOne };

// Counts the keys of these segments' live rows, exactly and within the context's memory. The order says which rows are
// live. It reads the key columns, and the partition columns only of a segment that is not in one of today's partitions.
Result<LiveKeys> CountLiveKeys(const WorkOrder& order, const std::vector<Segment>& segments, Partitions partitions,
                               const ExecutionContext& context);

}  // namespace tamp::keys
