#include "common/model/pipeline_config.h"

#include "common/model/table_definition.h"
#include "tests/unit/config/documents.h"

namespace tamp::test {
namespace {

Result<DefinitionPtr> DefineWithIngestion(std::string_view ingestion) {
  TAMP_ASSIGN(TableConfig config,
              ParseTableConfig(ConfigDocument(fmt::format(R"({{"ingestionConfig": {}}})", ingestion))));
  return DefineTable(Must(ParseSchema(SchemaDocument())), std::move(config));
}

TEST(Expressions, NameTheirColumnsOnce) {
  EXPECT_THAT(ColumnsOf(Must(ParseExpression(R"(a.b + "c ""d" * lower(`end`) - a . b + length('e'))"))),
              ::testing::ElementsAre("a.b", "c \"d", "end"));
}

TEST(Expressions, AreRefusedWithTheCause) {
  const std::vector<Refusal> refusals{
      {"", "expected a value, but the expression ends"},
      {"a b", "expected an operator at 'b'"},
      {"a = 1 -- why", "expected an operator at '-- why'"},
      {"a < b < c", "expected an operator at '< c'"},
      {"(a", "expected ), but"},
      {"a NOT 1", "expected IN, LIKE or BETWEEN"},
      {"a IN ()", "IN takes 2 or more argument(s), not 1"},
      {"'open", "is never closed"},
      {"1e", "expected a number"},
      {"CASE WHEN a THEN 1", "expected END"},
      {"lower(soundex(a))", "the function 'soundex' is not supported"},
      {"now()", "the function 'now' is not supported"},
      {"Groovy({a + '}, a)", "Groovy is not supported"},
      {"substr(a)", "substr takes 2 to 3 argument(s), not 1"},
      {"toDateTime(a, b)", "argument 2 of toDateTime: it must be text in single quotes"},
      {"fromDateTime(a, 'yyyy-MM-DD')", "write dd for the day of the month"},
      {"hour(a, 'Mars/Olympus')", "Mars/Olympus"},
      {"dateTrunc('fortnight', a)", "'fortnight' is not one of"},
      {"jsonPath(a, '$..b')", "the JSON path '$..b' is not supported"},
      {"jsonPath(a, '$.b[?(@.c)]')", "is not supported"},
      {"CAST(a AS MAP)", "'MAP' is not one of"},
  };
  for (const auto& [text, message] : refusals)
    EXPECT_THAT(ParseExpression(text), FailsWith(Code::kInvalid, message)) << text;
}

TEST(Expressions, AreBoundedInDepthAndSize) {
  EXPECT_THAT(ParseExpression(std::string(100'000, '(')), FailsWith(Code::kInvalid, "levels deep"));
  std::string sum = "a";
  for (int i = 0; i < 200; ++i) sum += "+a";
  EXPECT_THAT(ParseExpression(sum), FailsWith(Code::kInvalid, "levels deep"));
  std::string doubling = "a";
  for (int i = 0; i < 30; ++i) doubling = fmt::format("({} BETWEEN 1 AND 2)", doubling);
  EXPECT_THAT(ParseExpression(doubling), FailsWith(Code::kInvalid, "too large"));
}

TEST(Pipeline, IsAbsentUnlessItChangesRows) {
  EXPECT_EQ(Must(DefineWithIngestion(R"({"transformConfigs": [], "filterConfig": {}})"))->pipeline, nullptr);
  EXPECT_NE(Must(DefineWithIngestion(R"({"complexTypeConfig": {}})"))->pipeline, nullptr);
}

TEST(Pipeline, IsRefusedWithTheCause) {
  const std::vector<Refusal> refusals{
      {R"({"transformConfigs": [{"columnName": "page"}]})", "transformConfigs[0].transformFunction is required"},
      {R"j({"transformConfigs": [{"columnName": "page", "transformFunction": "lower(page)"}]})j",
       "reads that column itself"},
      {R"({"transformConfigs": [{"columnName": "page", "transformFunction": "a"},
                                {"columnName": "page", "transformFunction": "b"}]})",
       "has a transform already"},
      {R"({"transformConfigs": [{"columnName": "page", "transformFunction": "a"},
                                {"columnName": "a", "transformFunction": "page"}]})",
       "read each other's columns"},
      {R"({"filterConfig": {"filterFunctions": "a"}})", "filterConfig.filterFunctions is not supported"},
      {R"({"complexTypeConfig": {"prefixesToRename": {"pa": ""}}})", "the column 'page' starts with 'pa'"},
      {R"({"complexTypeConfig": {"collectionNotUnnestedToJson": "ALL"}})", "the multi-value column 'tags'"},
      {R"({"complexTypeConfig": {"collectionNotUnnestedToJson": "SOME"}})", "'SOME' is not one of"},
  };
  for (const auto& [patch, message] : refusals) {
    EXPECT_THAT(DefineWithIngestion(patch), FailsWith(Code::kInvalid, message)) << patch;
  }
}

TEST(ConfigScalars, MeanTheSameWithAndWithoutQuotes) {
  const std::string bare = R"({"segmentsConfig": {"retentionTimeUnit": "DAYS", "retentionTimeValue": <7>},
    "ingestionConfig": {"continueOnError": <true>, "transformConfigs": [{"columnName": "clicks", "transformFunction": <1>}]},
    "tableIndexConfig": {"nullHandlingEnabled": <true>, "segmentPartitionConfig": {"columnPartitionMap":
        {"page": {"functionName": "Murmur3", "numPartitions": <4>, "functionConfig": {"seed": <9>}}}}},
    "task": {"taskTypeConfigsMap": {"A": {"n": <5>, "on": <false>}}}})";
  const std::string fields = R"({"enableColumnBasedNullHandling": <true>, "dimensionFieldSpecs": [{"name": "page",
    "dataType": "STRING", "singleValueField": <false>, "notNull": <true>, "maxLength": <8>, "defaultNullValue": <0>}]})";
  for (const char quote : {'"', ' '}) {
    const auto spelled = [&](std::string text) {
      std::ranges::replace_if(text, [](char c) { return c == '<' || c == '>'; }, quote);
      return text;
    };
    const TableConfig config = Must(ParseTableConfig(ConfigDocument(spelled(bare))));
    EXPECT_EQ(config.retention, std::chrono::days(7));
    EXPECT_TRUE(config.continue_on_error && config.null_handling);
    EXPECT_EQ(config.pipeline->transforms.at(0).expression.text, "1");
    EXPECT_EQ(config.partition_columns.at(0).function.partitions(), 4);
    EXPECT_EQ(config.tasks.at("A"), (StringMap{{"n", "5"}, {"on", "false"}}));
    const Schema schema = Must(ParseSchema(SchemaDocument(spelled(fields))));
    const FieldSpec& page = *schema.Find("page");
    EXPECT_TRUE(schema.column_based_null_handling && page.multi_value && page.not_null);
    EXPECT_EQ(page.max_length, 8);
    EXPECT_EQ(page.default_null_value, "0");
  }
}

}  // namespace
}  // namespace tamp::test
