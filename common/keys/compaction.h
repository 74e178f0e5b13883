#pragma once

#include <cstdint>
#include <limits>

#include "common/base/status.h"
#include "common/plugin/executor.h"

namespace tamp::keys {

struct CompactionSettings {
  bool drops_deletes = false;  // Winning deletes count as invalid.
  bool ignores_checksum = false;
  int64_t max_rows_per_segment = std::numeric_limits<int64_t>::max();
};

// Writes the valid rows of the inputs, which are neighbours in one partition, in their order and with their ids.
// It goes by the order's bitmaps alone. Rows that are superseded meanwhile are written, and stay hidden by their ids.
// In a table that is not indexed all rows are valid. An output has its inputs' largest `minor_rewrites`.
Result<Proposal> CompactNeighbours(const WorkOrder& order, const CompactionSettings& settings,
                                   const ExecutionContext& context);

}  // namespace tamp::keys
