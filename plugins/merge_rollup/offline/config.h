#pragma once

#include <map>
#include <string>
#include <vector>

#include "plugins/merge_rollup/config.h"

namespace tamp::merge_rollup {

// Of a subtask's configs. It moves all that lies before the window's end, and has not moved.
inline constexpr const char* kWindowStartKey = "windowStartMs";
inline constexpr const char* kWindowEndKey = "windowEndMs";
// Of both those and the plugin state.
inline constexpr const char* kMoveWatermarkKey = "watermarkMs";
inline constexpr const char* kRemaindersKey = "remainders";

struct MoveConfig {
  MergeSettings settings;  // It has a bucket.
  Millis buffer = std::chrono::days(2);
  std::vector<std::string> doubts;
};

Result<MoveConfig> ParseMoveConfig(const TableDefinition& source, const StringMap& task_config);

// By the file of a segment that has partly moved: the earliest time of its other rows. It only saves looking at the
// segment again, so one that is lost or unreadable changes no result.
using Remainders = std::map<std::string, Instant, std::less<>>;
std::string WriteRemainders(const Remainders& remainders);
Remainders ReadRemainders(std::string_view text);

}  // namespace tamp::merge_rollup
