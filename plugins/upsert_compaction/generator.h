#pragma once

#include "common/base/status.h"
#include "common/plugin/generator.h"

// In either plan, each segment of the table is in one subtask, or spent, or skipped.
namespace tamp::upsert_compaction {

// Reasons for passing over a segment, beside the common ones.
inline constexpr const char* kTableBusy = "TABLE_BUSY";

// A subtask for each segment that meets both thresholds, those with the most invalid rows first.
Result<Plan> PlanCompactions(const PlanInput& input);

// A subtask for the best group of neighbours of each partition, the best of those first.
Result<Plan> PlanMerges(const PlanInput& input);

}  // namespace tamp::upsert_compaction
