#pragma once

#include "common/plugin/executor.h"

namespace tamp::file_ingest {

// Loads each of the order's files whole or not at all, and notes in the plugin state what became of it. One that is
// gone, or is being written, is left for a later run. It fails if some were refused and no other was dealt with.
Result<Proposal> ImportFiles(const WorkOrder& order, const ExecutionContext& context);

}  // namespace tamp::file_ingest
