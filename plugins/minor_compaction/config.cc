#include "plugins/minor_compaction/config.h"

#include "common/plugin/retention_filter.h"
#include "common/plugin/task_keys.h"

namespace tamp::minor_compaction {
namespace {

constexpr const char* kEnabled = "enabled";
constexpr const char* kMaxRows = "maxNumRecordsPerSegment";
constexpr const char* kMaxSize = "outputSegmentMaxSize";

}  // namespace

Result<Config> ParseConfig(const StringMap& task_config) {
  const TaskKeys keys{task_config};
  Config config;
  TAMP_ASSIGN(config.doubts, CheckKeyNames(task_config, {kEnabled, kMaxRows, kMaxSize, kRetentionBufferKey}));
  TAMP_ASSIGN(config.enabled, keys.Boolean(kEnabled, config.enabled));
  TAMP_ASSIGN(config.max_rows, keys.Count(kMaxRows, config.max_rows));
  TAMP_ASSIGN(config.max_bytes, keys.Size(kMaxSize, config.max_bytes));
  return config;
}

bool IsEnabled(const StringMap& task_config) {
  const Result<bool> enabled = TaskKeys{task_config}.Boolean(kEnabled, true);
  return enabled.ok() && *enabled;
}

std::optional<MergeLevel> ShortestMergeLevel(const TableConfig& table) {
  constexpr std::string_view kBucket = "bucketTimePeriod";
  const auto block = table.tasks.find("MergeRollupTask");
  if (block == table.tasks.end() || table.refresh) return std::nullopt;
  std::optional<MergeLevel> shortest;
  for (const auto& [key, value] : block->second) {
    if (!key.ends_with(fmt::format(".{}", kBucket))) continue;
    const TaskKeys level{block->second, key.substr(0, key.size() - kBucket.size())};
    // That task's own check has refused any period that cannot be read.
    const auto period = [&](std::string_view name) {
      const Result<std::optional<Millis>> read = level.Period(name);
      return read.ok() ? read->value_or(Millis(0)) : Millis(0);
    };
    const MergeLevel found{period(kBucket), period("bufferTimePeriod")};
    if (found.bucket > Millis(0) && (!shortest || found.bucket < shortest->bucket)) shortest = found;
  }
  return shortest;
}

}  // namespace tamp::minor_compaction
