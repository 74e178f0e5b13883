#include "plugins/merge_rollup/offline/config.h"

#include "common/plugin/task_keys.h"

namespace tamp::merge_rollup {
namespace {

Status CheckMovable(const TableConfig& source) {
  if (source.type != TableType::kRealtime) return Invalid("it belongs in the REALTIME table's config");
  if (source.upsert) return Invalid("it cannot run on an upsert table, whose rows may be superseded after they move");
  if (!source.tasks.contains(kTaskType)) return {};
  return Invalid("it cannot run beside {}, as merged rows could move twice: merge the OFFLINE table", kTaskType);
}

Result<std::vector<std::string>> CheckMoveKeys(StringMap block) {
  for (const auto& [key, value] : block) {
    if (key.starts_with("aggregationFunctionParameters."))
      return Invalid("{}: sketch aggregations are not supported", Printable(key));
    if (ToLower(key).ends_with(".aggregationtype") && !key.ends_with(".aggregationType"))
      return Invalid("{}: the key is spelled aggregationType", Printable(key));
  }
  std::erase_if(block, [](const auto& entry) { return entry.first.ends_with(".aggregationType"); });
  return CheckKeyNames(block, {"bucketTimePeriod", "bufferTimePeriod", "roundBucketTimePeriod", "mergeType",
                               "collectorType", "maxNumRecordsPerSegment", "segmentMapperFileSizeThresholdInBytes"});
}

}  // namespace

Result<MoveConfig> ParseMoveConfig(const TableDefinition& source, const StringMap& task_config) {
  TAMP_TRY(CheckMovable(source.config));
  MoveConfig config;
  TAMP_ASSIGN(config.doubts, CheckMoveKeys(task_config));
  const TaskKeys keys{task_config};
  StringMap settings = task_config;
  settings.erase("eraseDimensionValues");
  settings["bucketTimePeriod"] = keys.Text("bucketTimePeriod").value_or("1d");
  settings["mergeType"] = keys.Text("mergeType").value_or(keys.Text("collectorType").value_or(""));
  TAMP_ASSIGN(config.settings, ReadSettings(source, TaskKeys{settings}, "bucketTimePeriod"));
  config.settings.level = "realtime";
  TAMP_ASSIGN(const std::optional<Millis> buffer, keys.Period("bufferTimePeriod"));
  config.buffer = buffer.value_or(config.buffer);
  if (source.config.retention && *source.config.retention <= config.buffer + *config.settings.bucket) {
    config.doubts.emplace_back(
        "the retention is no longer than bufferTimePeriod and bucketTimePeriod together, so rows can expire before "
        "they move");
  }
  return config;
}

std::string WriteRemainders(const Remainders& remainders) {
  std::vector<std::string> entries;
  entries.reserve(remainders.size());
  for (const auto& [file, time] : remainders) entries.push_back(fmt::format("{}={}", file, EpochMs(time)));
  return Join(entries, ",");
}

Remainders ReadRemainders(std::string_view text) {
  Remainders remainders;
  for (const std::string& entry : SplitCommaList(text)) {
    const size_t equals = entry.rfind('=');
    if (const std::optional<int64_t> ms = ParseInteger(entry.substr(equals + 1)))
      remainders[entry.substr(0, equals)] = FromEpochMs(*ms);
  }
  return remainders;
}

}  // namespace tamp::merge_rollup
