#pragma once

#include "common/plugin/executor.h"

namespace tamp::merge_rollup {

// Merges, under the target's config, those rows of the inputs that lie before the window's end and have not moved.
Result<Proposal> MoveRows(const WorkOrder& order, const ExecutionContext& context);

}  // namespace tamp::merge_rollup
