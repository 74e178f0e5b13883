#pragma once

#include "common/base/status.h"
#include "common/plugin/generator.h"

namespace tamp::merge_rollup {

// Reasons for passing over a segment, beside the common ones.
inline constexpr const char* kAwaitingShorterLevel = "AWAITING_SHORTER_LEVEL";
inline constexpr const char* kLevelBusy = "LEVEL_BUSY";
inline constexpr const char* kNotApplicable = "NOT_APPLICABLE";

// Plans each level, oldest bucket first. Every segment ends up in one subtask or in one skip.
Result<Plan> Generate(const PlanInput& input);
std::vector<Arrears> ArrearsOf(const PlanInput& input);

}  // namespace tamp::merge_rollup
