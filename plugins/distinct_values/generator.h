#pragma once

#include "common/plugin/generator.h"

namespace tamp::distinct_values {

// Columns that have got equally far share a subtask, which views the segments that arrived next.
Result<Plan> PlanFeed(const PlanInput& input);

}  // namespace tamp::distinct_values
