#include "tests/support/tables.h"

#include "common/base/json.h"
#include "tests/support/results.h"

namespace tamp::test {

Schema ClicksSchema(const std::vector<std::string>& primary_key) {
  Json schema = Must(ParseJson(R"({
    "schemaName": "clicks",
    "dimensionFieldSpecs": [{"name": "page", "dataType": "STRING"}],
    "metricFieldSpecs": [{"name": "n", "dataType": "LONG"}],
    "dateTimeFieldSpecs": [{"name": "ts", "dataType": "LONG", "format": "EPOCH", "granularity": "MILLISECONDS"}]
  })"));
  if (!primary_key.empty()) schema["primaryKeyColumns"] = primary_key;
  return Must(ParseSchema(schema));
}

TableConfig ClicksConfig(const StringMap& merge_task, const std::string& patch) {
  Json config =
      Must(ParseJson(R"({"tableName": "clicks", "tableType": "OFFLINE", "segmentsConfig": {"timeColumnName": "ts"}})"));
  config["task"]["taskTypeConfigsMap"]["MergeRollupTask"] = merge_task;
  config.merge_patch(Must(ParseJson(patch)));
  return Must(ParseTableConfig(config));
}

DefinitionPtr ClicksTable(const StringMap& merge_task, const std::string& patch) {
  return Must(DefineTable(ClicksSchema(), ClicksConfig(merge_task, patch)));
}

std::string RetentionOf(const std::string& value, const std::string& unit) {
  return DumpJson({{"segmentsConfig", {{"retentionTimeUnit", unit}, {"retentionTimeValue", value}}}});
}

Segment SegmentOf(const std::string& name, Instant start, Instant end, int64_t rows) {
  return {.name = name, .file = name + ".parquet", .rows = rows, .time = TimeRange{start, end}, .created = end};
}

}  // namespace tamp::test
