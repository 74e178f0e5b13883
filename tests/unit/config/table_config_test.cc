#include "common/model/table_config.h"

#include "common/model/table_definition.h"
#include "tests/unit/config/documents.h"

namespace tamp::test {
namespace {

using std::chrono::days;
using std::chrono::hours;
using testing::ElementsAre;
using testing::HasSubstr;

Result<TableConfig> Parse(std::string_view patch) { return ParseTableConfig(ConfigDocument(patch)); }

Result<TableConfig> WithRetention(std::string_view unit, std::string_view value) {
  return Parse(
      fmt::format(R"({{"segmentsConfig": {{"retentionTimeUnit": {}, "retentionTimeValue": {}}}}})", unit, value));
}

Result<TableConfig> WithPartitions(std::string_view columns) {
  return Parse(
      fmt::format(R"({{"tableIndexConfig": {{"segmentPartitionConfig": {{"columnPartitionMap": {}}}}}}})", columns));
}

Result<DefinitionPtr> Define(std::string_view schema_patch, std::string_view config_patch) {
  return DefineTable(Must(ParseSchema(SchemaDocument(schema_patch))), Must(Parse(config_patch)));
}

VariableLookup From(const StringMap& variables) {
  return [variables](const std::string& name) { return Lookup(variables, name); };
}

TEST(TableConfig, StoresTheNameWithItsSuffix) {
  const TableConfig config = Must(Parse("{}"));
  EXPECT_EQ(config.raw_name, "events");
  const Json stored = Must(ParseJson(config.document));
  EXPECT_EQ(stored["tableName"], "events_OFFLINE");
  EXPECT_EQ(stored["tableType"], "OFFLINE");
  EXPECT_EQ(Must(ParseTableConfig(stored)).document, config.document);
  EXPECT_EQ(Must(Parse(R"({"tableName": "db.t_offline", "tableType": "Realtime"})")).name, "db.t_offline_REALTIME");
}

TEST(TableConfig, TakesScalarsInAnySpelling) {
  const TableConfig config = Must(Parse(R"({
    "tableIndexConfig": {"nullHandlingEnabled": "TRUE", "sortedColumn": ["", "page", "page"]},
    "ingestionConfig": {"continueOnError": true, "segmentTimeValueCheck": "false"},
    "task": {"taskTypeConfigsMap": {"A": {"n": 5, "b": true}, "B": {}}}})"));
  EXPECT_TRUE(config.null_handling);
  EXPECT_TRUE(config.continue_on_error);
  EXPECT_FALSE(config.segment_time_value_check);
  EXPECT_THAT(config.sorted_columns, ElementsAre("page"));
  EXPECT_EQ(config.tasks.at("A"), (StringMap{{"n", "5"}, {"b", "true"}}));
  EXPECT_TRUE(config.tasks.contains("B"));
}

TEST(TableConfig, RefusalsNameTheKey) {
  const std::vector<Refusal> refusals{
      {"3", "a table config must be an object"},
      {R"({"tableName": "a__b"})", "tableName: 'a__b' contains two underscores"},
      {R"({"tableName": "a.b.c"})", "one dot"},
      {R"({"tableName": "a/b"})", "slash"},
      {R"({"tableName": "_OFFLINE"})", "tableName: the name is empty"},
      {R"({"tableName": "events_REALTIME"})", "suffix"},
      {R"({"tableName": "events_OFFLINE_OFFLINE"})", "suffix"},
      {R"({"tableType": "BOTH"})", "tableType: 'BOTH'"},
      {R"({"segmentsConfig": null})", "segmentsConfig is required"},
      {R"({"tableType": "REALTIME", "segmentsConfig": {"timeColumnName": ""}})", "timeColumnName is required"},
      {R"({"segmentsConfig": {"retentionTimeUnit": "WEEKS"}})", "segmentsConfig.retentionTimeUnit"},
      {R"({"segmentsConfig": {"deletedSegmentsRetentionPeriod": "1w"}})", "deletedSegmentsRetentionPeriod: '1w'"},
      {R"({"segmentsConfig": {"replacedSegmentsRetentionPeriod": 4}})", "replacedSegmentsRetentionPeriod: '4'"},
      {R"({"segmentsConfig": {"segmentPushType": "UPSERT"}})", "segmentsConfig.segmentPushType"},
      {R"({"tableIndexConfig": {"sortedColumn": "page"}})", "tableIndexConfig.sortedColumn must be an array"},
      {R"({"task": {"taskTypeConfigsMap": {"A": {"k": []}}}})", "task.taskTypeConfigsMap.A: 'k'"},
  };
  for (const auto& [patch, message] : refusals) EXPECT_THAT(Parse(patch), FailsWith(Code::kInvalid, message)) << patch;
}

TEST(TableConfig, RefusesWhatWouldChangeRows) {
  const std::vector<Refusal> refusals{
      {R"({"tableIndexConfig": {"aggregateMetrics": "true"}})", "aggregateMetrics"},
      {R"({"ingestionConfig": {"aggregationConfigs": [{"columnName": "a"}]}})", "aggregationConfigs"},
      {R"({"ingestionConfig": {"enrichmentConfigs": [{"enricherType": "a"}]}})", "enrichmentConfigs"},
      {R"({"ingestionConfig": {"sourceFieldConfigs": [{"name": "a"}]}})", "sourceFieldConfigs"},
      {R"({"ingestionConfig": {"schemaConformingTransformerConfig": {}}})", "schemaConformingTransformerConfig"},
  };
  for (const auto& [patch, key] : refusals) {
    EXPECT_THAT(Parse(patch), FailsWith(Code::kInvalid, fmt::format("{} is not supported", key))) << patch;
  }
  EXPECT_THAT(Parse(R"({"upsertConfig": {"mode": "none"}, "dedupConfig": {"dedupEnabled": false},
                        "tableIndexConfig": {"aggregateMetrics": false, "streamConfigs": {}},
                        "ingestionConfig": {"transformConfigs": [], "filterConfig": {"filterFunction": ""}}})"),
              IsOk());
}

TEST(TableConfig, Retention) {
  EXPECT_EQ(Must(WithRetention(R"("days")", "7")).retention, days(7));
  EXPECT_EQ(Must(WithRetention(R"("DAYS")", R"("365000")")).retention, days(365'000));
  EXPECT_EQ(Must(WithRetention(R"("MICROSECONDS")", "2500")).retention, Millis(2));
  const TableConfig unset = Must(WithRetention(R"("")", R"("")"));
  EXPECT_EQ(unset.retention, std::nullopt);
  EXPECT_EQ(unset.retention_problem, "");
}

TEST(TableConfig, UnusableRetentionKeepsEverythingAndSaysWhy) {
  for (const char* value :
       {"0", "-1", "1.5", R"("7d")", R"("")", "[7]", "9223372036854775807", "99999999999999999999"}) {
    const TableConfig config = Must(WithRetention(R"("DAYS")", value));
    EXPECT_EQ(config.retention, std::nullopt) << value;
    EXPECT_THAT(config.retention_problem, HasSubstr("retentionTimeValue")) << value;
  }
  EXPECT_THAT(Must(WithRetention("null", "7")).retention_problem, HasSubstr("retentionTimeUnit"));
}

TEST(TableConfig, GracePeriods) {
  EXPECT_EQ(Must(Parse("{}")).replaced_segments_retention, hours(4));
  const TableConfig refresh = Must(Parse(R"({
    "segmentsConfig": {"segmentPushType": "APPEND", "deletedSegmentsRetentionPeriod": "-1d"},
    "ingestionConfig": {"batchIngestionConfig": {"segmentIngestionType": "refresh"}}})"));
  EXPECT_TRUE(refresh.refresh);
  EXPECT_EQ(refresh.replaced_segments_retention, hours(24));
  EXPECT_EQ(refresh.deleted_segments_retention, Millis(0));
}

TEST(TableConfig, Partitions) {
  const auto scheme = [](std::string_view columns) { return Must(WithPartitions(columns)).PartitionScheme(); };
  const std::string murmur = scheme(R"({"page": {"functionName": "Murmur", "numPartitions": 4}})");
  EXPECT_EQ(scheme("{}"), "");
  EXPECT_EQ(scheme(R"({"page": {"functionName": "murmur2", "numPartitions": "4"}})"), murmur);
  EXPECT_NE(scheme(R"({"page": {"functionName": "Murmur", "numPartitions": 5}})"), murmur);
  EXPECT_NE(scheme(R"({"user": {"functionName": "Murmur", "numPartitions": 4}})"), murmur);
  EXPECT_THAT(WithPartitions(R"({"a": {"functionName": "Modulo"}})"), FailsWith(Code::kInvalid, "a.numPartitions"));
  EXPECT_THAT(WithPartitions(R"({"a": {"functionName": "Dice", "numPartitions": 6}})"),
              FailsWith(Code::kInvalid, "Dice"));
  EXPECT_THAT(WithPartitions(R"({"a": {"functionName": "Modulo", "numPartitions": 65536},
                                 "b": {"functionName": "Modulo", "numPartitions": 32768}})"),
              FailsWith(Code::kInvalid, "multiply"));
}

TEST(TableConfig, VariablesAreFilledInButNotStoredInTheDocument) {
  const Json document = ConfigDocument(R"({
    "segmentsConfig": {"retentionTimeUnit": "${UNIT:DAYS}", "retentionTimeValue": "${KEEP:1}"},
    "task": {"taskTypeConfigsMap": {"A": {"partly": "x${KEEP}", "url": "${URL:s3://a}"}}}})");
  const TableConfig config = Must(ParseTableConfig(document, From({{"KEEP", "3"}, {"OTHER", "x"}})));
  EXPECT_EQ(config.retention, days(3));
  EXPECT_EQ(config.tasks.at("A"), (StringMap{{"partly", "x${KEEP}"}, {"url", "s3://a"}}));
  EXPECT_EQ(config.variables, (StringMap{{"KEEP", "3"}}));
  EXPECT_THAT(config.document, HasSubstr("${KEEP:1}"));
  EXPECT_EQ(Must(ParseTableConfig(Must(ParseJson(config.document)), From(config.variables))).retention, days(3));
}

TEST(TableConfig, AnErrorNamesAVariableAndNotItsValue) {
  const Json document = ConfigDocument(R"({"tableType": "${SECRET}"})");
  EXPECT_THAT(ParseTableConfig(document), FailsWith(Code::kInvalid, "tableType: the variable 'SECRET' is not set"));
  EXPECT_EQ(ParseTableConfig(document, From({{"SECRET", "hunter2"}})).status().message(),
            "tableType: '${SECRET}' is not OFFLINE or REALTIME");
}

TEST(TableConfig, ReportsMisspeltKeys) {
  EXPECT_EQ(Must(Parse(R"({"routing": {"any": 1}, "segmentsConfig": {"retentionValue": "7"}})")).unrecognized,
            R"({"/segmentsConfig/retentionValue":"7"})");
}

TEST(TableDefinition, ChecksColumnsAgainstTheSchema) {
  EXPECT_EQ(Must(Define("{}", "{}"))->time_field()->name, "ts");
  const std::vector<Refusal> refusals{
      {R"({"tableName": "other"})", "needs a schema named 'other'"},
      {R"({"segmentsConfig": {"timeColumnName": "when"}})", "timeColumnName: the schema 'events' has no column 'when'"},
      {R"({"segmentsConfig": {"timeColumnName": "clicks"}})", "not in dateTimeFieldSpecs"},
      {R"({"tableIndexConfig": {"sortedColumn": ["tags"]}})", "sortedColumn: the column 'tags' holds several"},
      {R"({"tableIndexConfig": {"segmentPartitionConfig": {"columnPartitionMap":
          {"id": {"functionName": "Modulo", "numPartitions": 2}}}}})",
       "no column 'id'"},
  };
  for (const auto& [patch, message] : refusals) {
    EXPECT_THAT(Define("{}", patch), FailsWith(Code::kInvalid, message)) << patch;
  }
}

TEST(TableDefinition, FillsOnlyWhereADefaultIsSetAndNullsAreNotKept) {
  const auto fill = [](std::string_view column, std::string_view schema_patch, std::string_view config_patch) {
    const DefinitionPtr table = Must(Define(schema_patch, config_patch));
    return table->FillValue(*table->schema.Find(column));
  };
  constexpr std::string_view kKeepNulls = R"({"tableIndexConfig": {"nullHandlingEnabled": true}})";
  EXPECT_EQ(fill("page", "{}", "{}"), std::nullopt);
  EXPECT_EQ(fill("clicks", "{}", "{}"), "7");
  EXPECT_EQ(fill("clicks", "{}", kKeepNulls), std::nullopt);
  EXPECT_EQ(fill("clicks", R"({"enableColumnBasedNullHandling": true})", "{}"), std::nullopt);
  EXPECT_EQ(fill("n", R"({"enableColumnBasedNullHandling": true,
                          "metricFieldSpecs": [{"name": "n", "dataType": "INT", "notNull": true, "defaultNullValue": 1}]})",
                 kKeepNulls),
            "1");
  EXPECT_EQ(fill("ts", R"({"dateTimeFieldSpecs": [{"name": "ts", "dataType": "LONG", "format": "EPOCH",
                                                   "granularity": "DAYS", "defaultNullValue": 0}]})",
                 "{}"),
            std::nullopt);
}

}  // namespace
}  // namespace tamp::test
