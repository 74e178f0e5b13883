#include <fstream>
#include <sstream>

#include "common/model/table_definition.h"
#include "tests/support/files.h"
#include "tests/unit/config/documents.h"

namespace tamp::test {
namespace {

namespace fs = std::filesystem;

Json ReadDocument(const fs::path& path) {
  std::stringstream text;
  text << std::ifstream(path).rdbuf();
  return Must(ParseJson(text.str()));
}

Status Check(const Json& document, bool is_schema) {
  return is_schema ? ParseSchema(document).status() : ParseTableConfig(document).status();
}

TEST(PinotSamples, EachIsAcceptedOrRefusedByName) {
  const fs::path folder = PublicDataDir() / "pinot";
  if (!fs::exists(folder)) GTEST_SKIP() << folder << " is absent";
  const StringMap refused{{"upsertMeetupRsvp_schema.json", "'toSphericalGeography'"},
                          {"upsertPartialMeetupRsvp_schema.json", "'toSphericalGeography'"},
                          {"dailySales_realtime_table_config.json", "aggregationConfigs"}};
  std::map<std::string, Schema> schemas;
  std::vector<TableConfig> configs;
  for (const fs::path& path : fs::recursive_directory_iterator(folder)) {
    const std::string name = path.filename();
    const bool is_schema = name.ends_with("schema.json") || name.ends_with(".schema");
    if (!is_schema && !name.ends_with("table_config.json") && name != "feature-test-1.json") continue;
    SCOPED_TRACE(name);
    const Json document = ReadDocument(path);
    if (const std::optional<std::string> key = Lookup(refused, name)) {
      EXPECT_THAT(Check(document, is_schema), FailsWith(Code::kInvalid, *key + " is not supported"));
    } else if (is_schema) {
      const Schema schema = Must(ParseSchema(document));
      EXPECT_EQ(schema.unrecognized, "{}");
      schemas[schema.name] = schema;
    } else {
      EXPECT_EQ(configs.emplace_back(Must(ParseTableConfig(document))).unrecognized, "{}");
    }
  }
  EXPECT_GE(configs.size(), 4);
  for (const TableConfig& config : configs) {
    if (refused.contains(config.raw_name + "_schema.json")) continue;
    EXPECT_THAT(DefineTable(schemas.at(config.raw_name), config), IsOk());
  }
}

// Puts each kind of JSON value in each place of a valid document. Nothing may throw, and whatever is accepted has to
// parse again once it is stored.
void TryEveryShape(const Json& valid, bool is_schema) {
  ASSERT_THAT(Check(valid, is_schema), IsOk());
  const Json shapes =
      Must(ParseJson(R"([null, true, -1, 1e300, "", " ", "${", "${}", [], [null], [[1]], {}, {"": {}}])"));
  const Json leaves = valid.flatten();
  for (const auto& [leaf, value] : leaves.items()) {
    for (Json::json_pointer place(leaf); !place.empty(); place.pop_back()) {
      for (const Json& shape : shapes) {
        Json document = valid;
        document[place] = shape;
        if (!Check(document, is_schema).ok()) continue;
        const std::string stored = is_schema ? ParseSchema(document)->document : ParseTableConfig(document)->document;
        EXPECT_THAT(Check(Must(ParseJson(stored)), is_schema), IsOk()) << stored;
      }
    }
  }
}

TEST(AnyShape, OfASchemaIsAcceptedOrRefused) {
  TryEveryShape(SchemaDocument(R"({"primaryKeyColumns": ["page"], "complexFieldSpecs": [],
    "metricFieldSpecs": [{"name": "m", "dataType": "BIG_DECIMAL", "scale": 2, "defaultNullValue": 1, "maxLength": 9}],
    "timeFieldSpec": {"incomingGranularitySpec": {"name": "t", "dataType": "INT", "timeType": "DAYS"}}})"),
                true);
}

TEST(AnyShape, OfATableConfigIsAcceptedOrRefused) {
  TryEveryShape(ConfigDocument(R"({"upsertConfig": {"mode": "NONE"}, "dedupConfig": {"dedupEnabled": false},
    "segmentsConfig": {"retentionTimeUnit": "DAYS", "retentionTimeValue": 1, "deletedSegmentsRetentionPeriod": "1d"},
    "ingestionConfig": {"batchIngestionConfig": {"segmentIngestionType": "APPEND"},
        "filterConfig": {"filterFunction": "a"}, "transformConfigs": [{"columnName": "a", "transformFunction": "b"}],
        "complexTypeConfig": {"fieldsToUnnest": ["c"], "delimiter": "_", "prefixesToRename": {"d": ""}}},
    "tableIndexConfig": {"sortedColumn": ["page"], "segmentPartitionConfig": {"columnPartitionMap":
        {"page": {"functionName": "Murmur3", "numPartitions": 2, "functionConfig": {"seed": 1}}}}},
    "task": {"taskTypeConfigsMap": {"A": {"k": "v"}}}})"),
                false);
}

TEST(AnyShape, OfAnUpsertConfigIsAcceptedOrRefused) {
  TryEveryShape(ConfigDocument(R"({"routing": {"instanceSelectorType": "strictReplicaGroup"},
    "upsertConfig": {"mode": "PARTIAL", "comparisonColumns": ["ts"], "deleteRecordColumn": "page", "deletedKeysTTL": 5,
                     "snapshot": "ENABLE", "partialUpsertStrategies": {"tags": "UNION"}}})"),
                false);
}

}  // namespace
}  // namespace tamp::test
