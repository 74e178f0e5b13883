#pragma once

#include "common/plugin/executor.h"

namespace tamp::file_ingest {

// Loads the rows of the order's removed segments again, each segment's into one of its own. In an upsert or dedup table
// a row counts as written before all that the table holds, and before those of the segments ahead of it in the order.
Result<Proposal> Reload(const WorkOrder& order, const ExecutionContext& context);

}  // namespace tamp::file_ingest
