#pragma once

#include "common/base/status.h"
#include "common/plugin/generator.h"

namespace tamp::merge_rollup {

// At most one subtask: the next window that has rows, with any late rows of earlier ones.
Result<Plan> PlanMove(const PlanInput& input);

}  // namespace tamp::merge_rollup
