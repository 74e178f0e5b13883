#include "plugins/upsert_compaction/config.h"

#include <array>

#include "common/columnar/value_parser.h"
#include "common/plugin/retention_filter.h"
#include "common/plugin/task_keys.h"

namespace tamp::upsert_compaction {
namespace {

constexpr const char* kBuffer = "bufferTimePeriod";
constexpr const char* kPercent = "invalidRecordsThresholdPercent";
constexpr const char* kCount = "invalidRecordsThresholdCount";
constexpr const char* kIdsType = "validDocIdsType";
constexpr const char* kIgnoreChecksum = "ignoreCrcMismatch";
constexpr const char* kRowsPerSegment = "maxNumRecordsPerSegment";
constexpr const char* kRowsPerTask = "maxNumRecordsPerTask";
constexpr const char* kMaxSegments = "maxNumSegmentsPerTask";
constexpr const char* kMinSegments = "minNumSegmentsPerTask";
constexpr const char* kMaxSize = "outputSegmentMaxSize";
constexpr const char* kConsensusMode = "validDocIdsConsensusMode";
constexpr const char* kValidationMode = "validDocIdsValidationMode";
constexpr const char* kServerBatch = "numSegmentsBatchPerServerRequest";

constexpr auto kIdsTypes =
    std::to_array<std::string_view>({"snapshot", "in_memory", "snapshot_with_delete", "in_memory_with_delete"});

// These say how Pinot's replicas must agree on the valid rows. Tamp has one record of them.
Status CheckReplicaKeys(const TaskKeys& keys) {
  TAMP_TRY(keys.Word(kConsensusMode, std::to_array<std::string_view>({"EQUAL", "UNSAFE", "MOST_VALID_DOCS"})));
  TAMP_TRY(keys.Word(kValidationMode, std::to_array<std::string_view>({"STRICT", "EXECUTOR_ONLY"})));
  return keys.Count(kServerBatch, 1).status();
}

// `config` comes with its defaults.
Status ReadShared(const TaskKeys& keys, std::vector<std::string_view> own_keys, TaskConfig& config) {
  own_keys.insert(own_keys.end(), {kBuffer, kConsensusMode, kValidationMode, kServerBatch});
  TAMP_ASSIGN(config.doubts, CheckKeyNames(keys.values, std::move(own_keys)));
  TAMP_ASSIGN(const std::optional<Millis> buffer, keys.Period(kBuffer));
  config.buffer = buffer.value_or(config.buffer);
  config.max_subtasks = keys.MaxSubtasks(config.max_subtasks, config.doubts);
  return CheckReplicaKeys(keys);
}

Result<const UpsertConfig*> UpsertOf(const TableDefinition& table) {
  if (!table.config.upsert) return Invalid("the table needs an upsertConfig whose mode is FULL or PARTIAL");
  return &*table.config.upsert;
}

Status ReadThresholds(const TaskKeys& keys, CompactionConfig& config) {
  const std::optional<std::string> percent = keys.Text(kPercent);
  if (!percent && !keys.Text(kCount)) return Invalid("{} or {} is required", kPercent, kCount);
  TAMP_ASSIGN(config.min_invalid_rows, keys.Count(kCount, config.min_invalid_rows));
  if (!percent) return {};
  const Result<double> number = ParseDouble(Trim(*percent));
  const bool in_range = number.ok() && *number >= 0 && *number <= 100;
  if (!in_range) return Invalid("{}: {} is not a number from 0 to 100", kPercent, Quoted(*percent));
  config.min_invalid_percent = *number;
  return {};
}

Result<bool> DropsDeletes(const TaskKeys& keys) {
  TAMP_ASSIGN(const std::string_view type, keys.Word(kIdsType, kIdsTypes));
  return type.ends_with("_with_delete");
}

Status CheckIdsType(const TaskKeys& keys, const UpsertConfig& upsert) {
  TAMP_ASSIGN(const std::string_view type, keys.Word(kIdsType, kIdsTypes));
  if (type.starts_with("snapshot") && upsert.snapshots_disabled) {
    return Invalid("{}: {} does not go with upsertConfig.snapshot DISABLE", kIdsType, type);
  }
  if (type.ends_with("_with_delete") && !upsert.delete_column) {
    return Invalid("{}: {} needs upsertConfig.deleteRecordColumn", kIdsType, type);
  }
  return {};
}

Status ReadSegmentCounts(const TableDefinition& table, const TaskKeys& keys, MergeConfig& config) {
  TAMP_ASSIGN(config.max_segments, keys.Count(kMaxSegments, config.max_segments));
  if (const std::optional<std::string> text = keys.Text(kMinSegments)) {
    const std::optional<int64_t> count = ParseInteger(Trim(*text));
    if (!count) return Invalid("{}: {} is not a whole number", kMinSegments, Quoted(*text));
    config.min_segments = *count;
  }
  if (config.min_segments <= 1 && table.config.tasks.contains(kCompactionTaskType)) {
    return Invalid("{} must be at least 2 while the table also has {}", kMinSegments, kCompactionTaskType);
  }
  if (config.min_segments > config.max_segments) {
    config.doubts.push_back(fmt::format("{} is more than {}, so nothing is merged", kMinSegments, kMaxSegments));
  }
  return {};
}

Status ReadSizes(const TaskKeys& keys, MergeConfig& config) {
  TAMP_ASSIGN(config.rewrite.max_rows_per_segment, keys.Count(kRowsPerSegment, kDefaultRowsPerSegment));
  TAMP_ASSIGN(config.rows_limit, keys.Count(kRowsPerTask, config.rows_limit));
  TAMP_ASSIGN(config.bytes_limit, keys.Size(kMaxSize, config.bytes_limit));
  return {};
}

}  // namespace

Result<CompactionConfig> ParseCompactionConfig(const TableDefinition& table, const StringMap& task_config) {
  TAMP_ASSIGN(const UpsertConfig* upsert, UpsertOf(table));
  const TaskKeys keys{task_config};
  CompactionConfig config{{.buffer = std::chrono::days(7)}};
  TAMP_TRY(ReadShared(keys, {kPercent, kCount, kIdsType, kIgnoreChecksum}, config));
  TAMP_TRY(ReadThresholds(keys, config));
  TAMP_TRY(CheckIdsType(keys, *upsert));
  TAMP_ASSIGN(config.rewrite.drops_deletes, DropsDeletes(keys));
  TAMP_ASSIGN(config.rewrite.ignores_checksum, keys.Boolean(kIgnoreChecksum, false));
  return config;
}

Result<MergeConfig> ParseMergeConfig(const TableDefinition& table, const StringMap& task_config) {
  TAMP_ASSIGN(const UpsertConfig* upsert, UpsertOf(table));
  if (upsert->snapshots_disabled) return Invalid("it does not go with upsertConfig.snapshot DISABLE");
  const TaskKeys keys{task_config};
  MergeConfig config{{.buffer = std::chrono::days(2), .max_subtasks = 1}};
  TAMP_TRY(ReadShared(keys, {kRowsPerSegment, kRowsPerTask, kMaxSegments, kMinSegments, kMaxSize, kRetentionBufferKey},
                      config));
  TAMP_TRY(ReadSegmentCounts(table, keys, config));
  TAMP_TRY(ReadSizes(keys, config));
  return config;
}

StringMap ToSubtaskConfigs(const keys::CompactionSettings& settings) {
  StringMap configs{{kIdsType, settings.drops_deletes ? "snapshot_with_delete" : "snapshot"}};
  if (settings.ignores_checksum) configs[kIgnoreChecksum] = "true";
  if (settings.max_rows_per_segment != kNoLimit) {
    configs[kRowsPerSegment] = std::to_string(settings.max_rows_per_segment);
  }
  return configs;
}

Result<keys::CompactionSettings> FromSubtaskConfigs(const StringMap& configs) {
  keys::CompactionSettings settings;
  const TaskKeys keys{configs};
  TAMP_ASSIGN(settings.drops_deletes, DropsDeletes(keys));
  TAMP_ASSIGN(settings.ignores_checksum, keys.Boolean(kIgnoreChecksum, false));
  TAMP_ASSIGN(settings.max_rows_per_segment, keys.Count(kRowsPerSegment, kNoLimit));
  return settings;
}

}  // namespace tamp::upsert_compaction
