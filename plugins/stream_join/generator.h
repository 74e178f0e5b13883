#pragma once

#include "common/plugin/generator.h"

namespace tamp::stream_join {

// One subtask for each free partition that has records due, or windows to close. It reads the left topic, then the
// right.
Result<Plan> PlanJoins(const PlanInput& input);

}  // namespace tamp::stream_join
