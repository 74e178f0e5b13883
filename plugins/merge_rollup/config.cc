#include "plugins/merge_rollup/config.h"

#include <algorithm>
#include <array>
#include <set>
#include <tuple>

#include "common/plugin/retention_filter.h"
#include "common/plugin/task_keys.h"

namespace tamp::merge_rollup {
namespace {

constexpr std::string_view kAggregationSuffix = ".aggregationType";
constexpr std::string_view kCopyKey = "copyColumnChunks";
constexpr std::string_view kCheckCopiesKey = "checkCopiedFiles";
constexpr std::array<std::string_view, 3> kMergeTypes{"concat", "rollup", "dedup"};
constexpr std::array<std::string_view, 5> kAggregations{"sum", "min", "max", "firstWithTime", "lastWithTime"};
constexpr std::array<std::string_view, 8> kLevelKeys{
    "bucketTimePeriod",      "bufferTimePeriod",        "mergeType",
    "roundBucketTimePeriod", "maxNumRecordsPerSegment", "maxNumRecordsPerTask",
    "maxNumParallelBuckets", "eraseDimensionValues"};

// The keys that take no prefix, beside the common ones. The last is Pinot's, and has no effect here.
constexpr std::array<std::string_view, 5> kBlockKeys{"mode", kCopyKey, kCheckCopiesKey, kRetentionBufferKey,
                                                     "segmentMapperFileSizeThresholdInBytes"};

template <typename Enum>
std::optional<Enum> FindByName(std::span<const std::string_view> names, std::string_view name) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (EqualsIgnoreCase(names[i], name)) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

Result<Aggregation> ParseAggregation(const TableDefinition& table, const FieldSpec& field, const std::string& text) {
  std::string name(Trim(text));
  std::erase(name, '_');
  const std::optional<Aggregation> aggregation = FindByName<Aggregation>(kAggregations, name);
  if (!aggregation) {
    return Invalid("{} is not supported: use sum, min, max, firstWithTime or lastWithTime", Quoted(text));
  }
  if (*aggregation == Aggregation::kFirstWithTime || *aggregation == Aggregation::kLastWithTime) {
    if (field.kind != FieldKind::kMetric) return Invalid("{} needs a metric column", name);
    if (table.time_field() == nullptr) return Invalid("{} needs segmentsConfig.timeColumnName", name);
  }
  return *aggregation;
}

Status ReadAggregations(const TableDefinition& table, const StringMap& values, MergeSettings& settings) {
  for (const auto& [key, text] : values) {
    if (!key.ends_with(kAggregationSuffix)) continue;
    const std::string column = key.substr(0, key.size() - kAggregationSuffix.size());
    const FieldSpec* field = table.schema.Find(column);
    if (field == nullptr) return Invalid("{}: the schema has no column {}", Printable(key), Quoted(column));
    TAMP_ASSIGN(const Aggregation aggregation, ParseAggregation(table, *field, text).In(Printable(key)));
    if (field->kind == FieldKind::kMetric) settings.aggregations[column] = aggregation;
  }
  return {};
}

Status CheckRollup(const TableDefinition& table, const MergeSettings& settings) {
  for (const FieldSpec& field : table.schema.fields) {
    if (field.kind != FieldKind::kMetric) continue;
    if (std::ranges::count(table.config.sorted_columns, field.name) > 0) {
      return Invalid("a rollup cannot keep the metric {} as a sortedColumn", Quoted(field.name));
    }
    const auto chosen = settings.aggregations.find(field.name);
    const bool picks_one = chosen != settings.aggregations.end() && (chosen->second == Aggregation::kFirstWithTime ||
                                                                     chosen->second == Aggregation::kLastWithTime);
    if (field.type == DataType::kBytes && !picks_one) {
      return Invalid("a rollup needs {}{} to be firstWithTime or lastWithTime, as the metric is BYTES",
                     Printable(field.name), kAggregationSuffix);
    }
  }
  return {};
}

Status CheckErasable(const TableDefinition& table, const std::string& column) {
  const FieldSpec* field = table.schema.Find(column);
  if (field == nullptr) return Invalid("the schema has no column {}", Quoted(column));
  if (field == table.time_field()) return Invalid("the time column {} cannot be erased", Quoted(column));
  return {};
}

Result<Level> ReadLevel(const TableDefinition& table, const StringMap& task_config, const std::string& name) {
  const TaskKeys keys{task_config, name + "."};
  Level level;
  TAMP_ASSIGN(level.settings, ReadSettings(table, keys, "bucketTimePeriod"));
  level.settings.level = name;
  TAMP_ASSIGN(const std::optional<Millis> buffer, keys.Period("bufferTimePeriod"));
  level.buffer = buffer.value_or(Millis(0));
  TAMP_ASSIGN(level.max_rows_per_task, keys.Count("maxNumRecordsPerTask", level.max_rows_per_task));
  TAMP_ASSIGN(level.max_parallel_buckets, keys.Count("maxNumParallelBuckets", level.max_parallel_buckets));
  return level;
}

std::string LastPart(const std::string& key) { return key.substr(key.rfind('.') + 1); }

// The known key that this one, or its last part, is in some spelling.
std::optional<std::string_view> KnownSpelling(const std::string& key) {
  if (const auto index = FindByName<size_t>(CommonTaskKeys(), key)) return CommonTaskKeys()[*index];
  if (const auto index = FindByName<size_t>(kBlockKeys, key)) return kBlockKeys[*index];
  if (const auto index = FindByName<size_t>(kLevelKeys, LastPart(key))) return kLevelKeys[*index];
  const std::string_view aggregation = kAggregationSuffix.substr(1);
  if (key != LastPart(key) && EqualsIgnoreCase(LastPart(key), aggregation)) return aggregation;
  return std::nullopt;
}

Result<std::set<std::string>> LevelNames(const StringMap& task_config) {
  std::set<std::string> names;
  for (const auto& [key, value] : task_config) {
    if (key.find("aggregationFunctionParameters.") != std::string::npos) {
      return Invalid("{}: sketch aggregations are not supported", Printable(key));
    }
    const std::optional<std::string_view> known = KnownSpelling(key);
    if (known && !key.ends_with(*known)) return Invalid("{}: the key is spelled {}", Printable(key), *known);
    const std::string last = LastPart(key);
    if (std::ranges::count(kLevelKeys, last) == 0) continue;
    if (key.size() <= last.size() + 1) {
      return Invalid("{} needs the name of a level before it, such as 1day.{}", Printable(key), last);
    }
    names.insert(key.substr(0, key.size() - last.size() - 1));
  }
  return names;
}

}  // namespace

Result<MergeSettings> ReadSettings(const TableDefinition& table, const TaskKeys& keys, std::string_view bucket_key) {
  MergeSettings settings;
  TAMP_ASSIGN(settings.bucket, keys.Period(bucket_key));
  if (settings.bucket.value_or(Millis(0)) == Millis(0)) {
    return Invalid("{} must be a positive period, such as 1d", keys.Name(bucket_key));
  }
  TAMP_ASSIGN(settings.round_to, keys.Period("roundBucketTimePeriod"));
  if (settings.round_to == Millis(0)) settings.round_to.reset();
  if (settings.round_to && table.time_field() == nullptr) {
    return Invalid("{} needs segmentsConfig.timeColumnName", keys.Name("roundBucketTimePeriod"));
  }
  TAMP_ASSIGN(settings.max_rows_per_segment, keys.Count("maxNumRecordsPerSegment", settings.max_rows_per_segment));

  const std::string type_name = keys.Text("mergeType").value_or("concat");
  const std::optional<MergeType> type = FindByName<MergeType>(kMergeTypes, Trim(type_name));
  if (!type) return Invalid("{}: {} is not concat, rollup or dedup", keys.Name("mergeType"), Quoted(type_name));
  settings.type = *type;

  settings.erased_columns = SplitCommaList(keys.Text("eraseDimensionValues").value_or(""));
  for (const std::string& column : settings.erased_columns) {
    TAMP_TRY(CheckErasable(table, column).In(keys.Name("eraseDimensionValues")));
  }
  TAMP_ASSIGN(settings.copies_chunks, TaskKeys{keys.values}.Boolean(kCopyKey, true));
  TAMP_ASSIGN(settings.checks_copied_files, TaskKeys{keys.values}.Boolean(kCheckCopiesKey, true));
  TAMP_TRY(ReadAggregations(table, keys.values, settings));
  if (settings.type == MergeType::kRollup) TAMP_TRY(CheckRollup(table, settings).In(keys.Name("mergeType")));
  return settings;
}

Status CheckMergeable(const TableDefinition& table) {
  if (table.config.upsert) {
    return Invalid("{} cannot run on an upsert table: use UpsertCompactMergeTask", kTaskType);
  }
  if (table.config.tasks.contains(kMoveType)) {
    return Invalid("{} cannot run beside {}, as merged rows could move twice: merge the OFFLINE table", kTaskType,
                   kMoveType);
  }
  return table.config.dedup ? Invalid("{} cannot run on a dedup table", kTaskType) : Status();
}

bool MayChangeKeys(const TableDefinition& table, const MergeSettings& settings) {
  const auto may_change = [&](const std::string& column) {
    return (settings.round_to && column == table.config.time_column) ||
           std::ranges::count(settings.erased_columns, column) > 0 ||
           (settings.type == MergeType::kRollup && table.schema.Find(column)->kind == FieldKind::kMetric);
  };
  return table.keyed() && (std::ranges::any_of(table.schema.primary_key, may_change) ||
                           std::ranges::any_of(table.config.partition_columns, may_change, &PartitionColumn::column));
}

Result<std::vector<Level>> ParseLevels(const TableDefinition& table, const StringMap& task_config) {
  const std::string mode = Lookup(task_config, "mode").value_or("");
  if (!mode.empty() && !EqualsIgnoreCase(mode, "processAll") && !EqualsIgnoreCase(mode, "processFromWatermark")) {
    return Invalid("mode: {} is not processAll or processFromWatermark", Quoted(mode));
  }
  MergeSettings without_levels;
  TAMP_TRY(ReadAggregations(table, task_config, without_levels));

  TAMP_ASSIGN(const std::set<std::string> names, LevelNames(task_config));
  std::vector<Level> levels;
  std::set<std::string> tags;
  for (const std::string& name : names) {
    if (!tags.insert(ToLower(name)).second) return Invalid("the level {} is spelled in two ways", Quoted(name));
    TAMP_ASSIGN(levels.emplace_back(), ReadLevel(table, task_config, name));
  }
  std::ranges::sort(levels, {},
                    [](const Level& level) { return std::tie(level.settings.bucket, level.settings.level); });
  return levels;
}

std::vector<std::string> Doubts(const TableDefinition& table, const StringMap& task_config,
                                const std::vector<Level>& levels) {
  std::vector<std::string> doubts;
  for (const auto& [key, value] : task_config) {
    if (!KnownSpelling(key)) doubts.push_back(fmt::format("the key {} is unknown, and has no effect", Quoted(key)));
  }
  const auto type_of = [](const Level& level) { return level.settings.type; };
  const auto rollup = std::ranges::find(levels, MergeType::kRollup, type_of);
  if (const auto dedup = std::ranges::find(rollup, levels.end(), MergeType::kDedup, type_of); dedup != levels.end()) {
    doubts.push_back(fmt::format("level {} dedups rolled-up rows, so equal parts of one sum can be lost",
                                 Quoted(dedup->settings.level)));
  }
  const std::optional<Millis>& retention = table.config.retention;
  for (const Level& level : levels) {
    if (!retention || !level.settings.round_to || *level.settings.round_to < *retention) continue;
    doubts.push_back(
        fmt::format("{}.roundBucketTimePeriod is not shorter than the retention, so rounding can expire new rows",
                    Printable(level.settings.level)));
  }
  return doubts;
}

StringMap ToSubtaskConfigs(const MergeSettings& settings) {
  StringMap configs{{"mergeLevel", settings.level},
                    {"mergeType", std::string(kMergeTypes[static_cast<size_t>(settings.type)])},
                    {"maxNumRecordsPerSegment", std::to_string(settings.max_rows_per_segment)}};
  if (!settings.copies_chunks) configs[std::string(kCopyKey)] = "false";
  if (settings.bucket) configs["partitionBucketTimePeriod"] = FormatPeriod(*settings.bucket);
  if (settings.round_to) configs["roundBucketTimePeriod"] = FormatPeriod(*settings.round_to);
  if (!settings.erased_columns.empty()) configs["eraseDimensionValues"] = Join(settings.erased_columns, ",");
  for (const auto& [column, aggregation] : settings.aggregations) {
    configs[column + std::string(kAggregationSuffix)] = kAggregations[static_cast<size_t>(aggregation)];
  }
  return configs;
}

Result<MergeSettings> FromSubtaskConfigs(const TableDefinition& table, const StringMap& configs) {
  TAMP_ASSIGN(MergeSettings settings, ReadSettings(table, TaskKeys{configs, ""}, "partitionBucketTimePeriod"));
  settings.level = Lookup(configs, "mergeLevel").value_or("");
  return settings;
}

}  // namespace tamp::merge_rollup
