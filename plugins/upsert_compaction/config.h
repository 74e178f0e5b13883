#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/base/time.h"
#include "common/keys/compaction.h"
#include "common/model/table_definition.h"

namespace tamp::upsert_compaction {

inline constexpr const char* kCompactionTaskType = "UpsertCompactionTask";
inline constexpr const char* kMergeTaskType = "UpsertCompactMergeTask";

inline constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();
inline constexpr int64_t kDefaultRowsPerSegment = 5'000'000;

// What the two task types share.
struct TaskConfig {
  Millis buffer{0};
  int64_t max_subtasks = kNoLimit;
  keys::CompactionSettings rewrite;
  std::vector<std::string> doubts;  // What is allowed, but is probably a mistake.
};

struct CompactionConfig : TaskConfig {
  double min_invalid_percent = 0;
  int64_t min_invalid_rows = 1;
};

struct MergeConfig : TaskConfig {
  int64_t min_segments = 2;
  int64_t max_segments = 10;
  int64_t rows_limit = 50'000'000;  // A group stays below these two.
  int64_t bytes_limit = kNoLimit;
};

// An error names the key.
Result<CompactionConfig> ParseCompactionConfig(const TableDefinition& table, const StringMap& task_config);
Result<MergeConfig> ParseMergeConfig(const TableDefinition& table, const StringMap& task_config);

// A subtask's configs fix its settings at planning time.
StringMap ToSubtaskConfigs(const keys::CompactionSettings& settings);
Result<keys::CompactionSettings> FromSubtaskConfigs(const StringMap& configs);

}  // namespace tamp::upsert_compaction
