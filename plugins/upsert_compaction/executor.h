#pragma once

#include "common/base/status.h"
#include "common/plugin/executor.h"

namespace tamp::upsert_compaction {

// Writes the valid rows of the inputs, which are neighbours in one partition, in their order and with their ids.
// It goes by the order's bitmaps alone. Rows that are superseded meanwhile are written, and stay hidden by their ids.
Result<Proposal> Compact(const WorkOrder& order, const ExecutionContext& context);

}  // namespace tamp::upsert_compaction
