#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/base/time.h"
#include "common/model/table_config.h"

namespace tamp::minor_compaction {

struct Config {
  bool enabled = true;
  int64_t max_rows = 5'000'000;  // These two bound an output.
  int64_t max_bytes = int64_t{512} << 20;
  std::vector<std::string> doubts;  // What is allowed, but is probably a mistake.
};

// An error names the key.
Result<Config> ParseConfig(const StringMap& task_config);
bool IsEnabled(const StringMap& task_config);

struct MergeLevel {
  Millis bucket;
  Millis buffer;
};

// The level of the table's MergeRollupTask that takes unmerged segments. Absent if that task merges nothing.
std::optional<MergeLevel> ShortestMergeLevel(const TableConfig& table);

}  // namespace tamp::minor_compaction
