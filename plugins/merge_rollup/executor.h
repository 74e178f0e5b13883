#pragma once

#include "common/base/status.h"
#include "common/plugin/executor.h"

namespace tamp::merge_rollup {

// Merges the order's inputs as its configs say.
Result<Proposal> Execute(const WorkOrder& order, const ExecutionContext& context);

}  // namespace tamp::merge_rollup
