#include "common/model/table_definition.h"
#include "tests/unit/config/documents.h"

namespace tamp::test {
namespace {

constexpr const char* kSchema = R"({"primaryKeyColumns": ["id"], "dimensionFieldSpecs": [
  {"name": "id", "dataType": "STRING", "defaultNullValue": "none"}, {"name": "page", "dataType": "STRING"},
  {"name": "gone", "dataType": "BOOLEAN"}, {"name": "blob", "dataType": "BYTES"},
  {"name": "tags", "dataType": "STRING", "singleValueField": false}]})";

Result<DefinitionPtr> DefineKeyed(std::string_view patch, std::string_view schema = kSchema) {
  TAMP_ASSIGN(TableConfig config, ParseTableConfig(ConfigDocument(patch)));
  return DefineTable(Must(ParseSchema(SchemaDocument(schema))), std::move(config));
}

Result<DefinitionPtr> Upsert(std::string_view keys) {
  return DefineKeyed(
      fmt::format(R"({{"tableIndexConfig": {{"nullHandlingEnabled": true}}, "upsertConfig": {{{}}}}})", keys));
}

TEST(UpsertConfig, DefaultsAndOldSpellings) {
  const UpsertConfig plain = Must(Upsert(""))->config.upsert.value_or(UpsertConfig{.partial = true});
  EXPECT_FALSE(plain.partial);
  EXPECT_THAT(plain.comparison_columns, testing::ElementsAre("ts"));

  const DefinitionPtr table = Must(Upsert(R"("mode": "partial", "comparisonColumn": "clicks", "metadataTTL": 0.0,
    "deleteRecordColumn": "gone", "deletedKeysTTL": "2.5", "partialUpsertStrategies": {"tags": "union"},
    "defaultPartialUpsertStrategy": "IGNORE", "enableSnapshot": true)"));
  const UpsertConfig upsert = table->config.upsert.value_or(UpsertConfig());
  EXPECT_THAT(upsert.comparison_columns, testing::ElementsAre("clicks"));
  EXPECT_EQ(upsert.deleted_keys_ttl, 2.5);
  EXPECT_EQ(upsert.StrategyFor("tags", table->schema), PartialStrategy::kUnion);
  EXPECT_EQ(upsert.StrategyFor("page", table->schema), PartialStrategy::kIgnore);
  for (const char* column : {"id", "clicks", "gone"})
    EXPECT_EQ(upsert.StrategyFor(column, table->schema), std::nullopt);
  EXPECT_EQ(table->config.unrecognized, "{}");
}

TEST(UpsertConfig, KeysAndComparisonValuesAreNeverInvented) {
  const DefinitionPtr plain = Must(DefineKeyed("{}"));
  const DefinitionPtr upsert = Must(DefineKeyed(R"({"upsertConfig": {"comparisonColumns": ["clicks"]}})"));
  for (const char* column : {"id", "clicks"}) {
    EXPECT_NE(plain->FillValue(*plain->schema.Find(column)), std::nullopt);
    EXPECT_EQ(upsert->FillValue(*upsert->schema.Find(column)), std::nullopt);
  }
}

TEST(UpsertConfig, BadSettingsAreRefusedByName) {
  const std::vector<Refusal> refusals{
      {R"("mode": "SOME")", "upsertConfig.mode: 'SOME'"},
      {R"("metadataTTL": 30)", "upsertConfig.metadataTTL is not supported"},
      {R"("comparisonColumns": ["nope"])", "comparisonColumns: the schema 'events' has no column 'nope'"},
      {R"("comparisonColumns": ["tags"])", "several values"},
      {R"("comparisonColumns": ["ts", "ts"])", "twice"},
      {R"("deleteRecordColumn": "blob")", "deleteRecordColumn: the column 'blob' is BYTES"},
      {R"("deletedKeysTTL": 5)", "deletedKeysTTL needs deleteRecordColumn"},
      {R"("deletedKeysTTL": "1d", "deleteRecordColumn": "gone")", "'1d' is not a number"},
      {R"("deletedKeysTTL": 5, "deleteRecordColumn": "gone", "comparisonColumns": ["page"])", "single numeric"},
      {R"("deletedKeysTTL": 5, "deleteRecordColumn": "gone", "comparisonColumns": ["ts", "clicks"])", "single numeric"},
      {R"("enableDeletedKeysCompactionConsistency": true)", "needs deletedKeysTTL"},
      {R"("dropOutOfOrderRecord": true, "outOfOrderRecordColumn": "gone")", "cannot both be set"},
      {R"("outOfOrderRecordColumn": "page")", "is not BOOLEAN"},
      {R"("outOfOrderRecordColumn": "gone", "deleteRecordColumn": "gone")", "delete or partition column"},
      {R"("snapshot": "MAYBE")", "upsertConfig.snapshot"},
      {R"("mode": "PARTIAL", "partialUpsertMergerClass": "a.B")", "partialUpsertMergerClass is not supported"},
      {R"("mode": "PARTIAL", "partialUpsertStrategies": {"page": "SUM"})", "partialUpsertStrategies.page: 'SUM'"},
      {R"("mode": "PARTIAL", "partialUpsertStrategies": {"nope": "MAX"})", "no column 'nope'"},
      {R"("mode": "PARTIAL", "partialUpsertStrategies": {"id": "MAX"})", "key or comparison column"},
      {R"("mode": "PARTIAL", "partialUpsertStrategies": {"ts": "MAX"})", "key or comparison column"},
      {R"("mode": "PARTIAL", "partialUpsertStrategies": {"page": "INCREMENT"})", "INCREMENT needs"},
      {R"("mode": "PARTIAL", "comparisonColumn": "clicks", "partialUpsertStrategies": {"ts": "INCREMENT"})",
       "INCREMENT needs"},
      {R"("mode": "PARTIAL", "partialUpsertStrategies": {"page": "UNION"})", "UNION needs a multi-value column"},
      {R"("mode": "PARTIAL", "defaultPartialUpsertStrategy": "MIN")", "defaultPartialUpsertStrategy: MIN needs"},
  };
  for (const auto& [keys, message] : refusals) EXPECT_THAT(Upsert(keys), FailsWith(Code::kInvalid, message)) << keys;
}

TEST(UpsertConfig, SettingsThatDoNotGoTogetherAreRefused) {
  const std::vector<Refusal> refusals{
      {R"({"upsertConfig": {"mode": "PARTIAL"}})", "nullHandlingEnabled"},
      {R"({"upsertConfig": {}, "segmentsConfig": {"timeColumnName": null}})", "comparisonColumns is required"},
      {R"({"upsertConfig": {}, "routing": {"instanceSelectorType": "balanced"}})", "instanceSelectorType"},
      {R"({"upsertConfig": {}, "tierConfigs": [{"name": "cold"}]})", "tierConfigs"},
      {R"({"upsertConfig": {}, "tableIndexConfig": {"enableDefaultStarTree": true}})", "enableDefaultStarTree"},
      {R"({"upsertConfig": {}, "dedupConfig": {}, "tableType": "REALTIME"})", "cannot both be on"},
      {R"({"dedupConfig": {}})", "only for REALTIME"},
      {R"({"dedupConfig": {"metadataTTL": 1}, "tableType": "REALTIME"})", "dedupConfig.metadataTTL is not supported"},
  };
  for (const auto& [patch, message] : refusals)
    EXPECT_THAT(DefineKeyed(patch), FailsWith(Code::kInvalid, message)) << patch;
  EXPECT_THAT(DefineKeyed(R"({"upsertConfig": {}})", "{}"), FailsWith(Code::kInvalid, "needs primaryKeyColumns"));
  EXPECT_THAT(DefineKeyed(R"({"upsertConfig": {}})", R"({"primaryKeyColumns": ["tags"]})"),
              FailsWith(Code::kInvalid, "several values"));
}

TEST(UpsertConfig, NamesTheSettingThatNeedsForce) {
  const TableConfig before = Must(Upsert(""))->config;
  const auto changed = [&](std::string_view keys) { return ChangedKeySetting(before, Must(Upsert(keys))->config); };
  EXPECT_EQ(changed(R"("comparisonColumns": ["ts"], "snapshot": "ENABLE")"), std::nullopt);
  EXPECT_EQ(changed(R"("mode": "PARTIAL")"), "upsertConfig.mode");
  EXPECT_EQ(changed(R"("mode": "NONE")"), "upsertConfig.mode");
  EXPECT_EQ(changed(R"("comparisonColumns": ["clicks"])"), "upsertConfig.comparisonColumns");
  EXPECT_EQ(changed(R"("deleteRecordColumn": "gone")"), "upsertConfig.deleteRecordColumn");
  EXPECT_EQ(changed(R"("dropOutOfOrderRecord": true)"), "upsertConfig.dropOutOfOrderRecord");
}

}  // namespace
}  // namespace tamp::test
