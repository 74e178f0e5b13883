#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/json_fwd.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/base/time.h"
#include "common/model/partition_function.h"
#include "common/model/stream_config.h"
#include "common/model/upsert_config.h"

namespace tamp {

enum class TableType : uint8_t { kOffline, kRealtime };
// OFFLINE or REALTIME; parsing takes any case.
std::string_view TableTypeName(TableType type);
Result<TableType> ParseTableType(std::string_view name);

// "events_OFFLINE" is {events, OFFLINE}, and "events" has no type.
struct TableName {
  std::string raw;
  std::optional<TableType> type;
};
TableName SplitTableName(std::string_view name);
std::string NameWithType(std::string_view raw, TableType type);

struct PartitionColumn {
  std::string column;
  PartitionFunction function;
};

struct PipelineConfig;

struct TableConfig {
  std::string name;  // With its type suffix.
  std::string raw_name;
  TableType type = TableType::kOffline;
  std::optional<std::string> time_column;
  bool refresh = false;  // The push type is REFRESH, not APPEND.

  // Positive. Absent when none is set, or when the value is unusable: `retention_problem` then says why.
  std::optional<Millis> retention;
  std::string retention_problem;
  Millis deleted_segments_retention = std::chrono::days(7);
  Millis replaced_segments_retention = std::chrono::hours(4);
  Millis staged_segments_retention = std::chrono::days(1);  // lineageEntryCleanupRetentionPeriod.
  Millis log_retention = std::chrono::days(7);              // Of the Delta log and the history.

  std::optional<UpsertConfig> upsert;
  bool dedup = false;
  std::vector<StreamConfig> streams;

  std::vector<std::string> sorted_columns;
  std::vector<PartitionColumn> partition_columns;  // Ordered by column name.
  bool null_handling = false;
  bool continue_on_error = false;
  bool row_time_value_check = false;
  bool segment_time_value_check = true;
  std::map<std::string, StringMap, std::less<>> tasks;  // By task type.

  // `document` is the JSON that is stored and that GET returns, with any ${VAR} still in place; `variables` has the
  // values that those stood for when it was written. Parsing the two gives this config again.
  std::string document;
  StringMap variables;
  std::string unrecognized;  // A JSON object of the keys that mean nothing to Pinot or Tamp.

  std::shared_ptr<const PipelineConfig> pipeline;  // What `ingestionConfig` does to new rows. Null if nothing.
  std::vector<StringMap> batch_configs;            // The scalars of each of its `batchConfigMaps`.

  // Whether loads go through the key index, so that the table shows one row per key.
  bool indexes_keys() const { return upsert || dedup; }
  // Names the partition columns and their functions; empty for a table with none. It is stored with segments.
  std::string PartitionScheme() const;
};

using VariableLookup = std::function<std::optional<std::string>(const std::string& name)>;

// Checks all that needs no schema, and refuses by name any setting that would change rows and is not supported.
// What a task block means is for its plugin to check.
Result<TableConfig> ParseTableConfig(const Json& document, const VariableLookup& variables = {});

}  // namespace tamp
