#pragma once

#include <vector>

#include "common/plugin/generator.h"

namespace tamp {

inline constexpr const char* kRetentionBufferKey = "retentionExpiryBufferPeriod";

// The table's segments that are worth rewriting: those that stay within retention for at least the task block's
// `retentionExpiryBufferPeriod`. The others are added to `plan` as NEAR_RETENTION.
// A setting that cannot be used filters nothing, and adds one warning.
std::vector<const Segment*> SegmentsWithinRetention(const PlanInput& input, Plan& plan);

}  // namespace tamp
