#pragma once

#include "common/base/status.h"
#include "common/plugin/generator.h"

namespace tamp::minor_compaction {

// Reasons for passing over a segment, beside the common ones.
inline constexpr const char* kDisabled = "DISABLED";
inline constexpr const char* kLargeEnough = "LARGE_ENOUGH";
inline constexpr const char* kRewriteLimit = "REWRITE_LIMIT";
inline constexpr const char* kReadyForMerge = "READY_FOR_MERGE";
inline constexpr const char* kSpanTooLong = "SPAN_TOO_LONG";
inline constexpr const char* kNamedUpload = "NAMED_UPLOAD";

// Each segment of the table is in one subtask, or spent, or skipped.
Result<Plan> Generate(const PlanInput& input);

}  // namespace tamp::minor_compaction
