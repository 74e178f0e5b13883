#include "common/model/schema.h"

#include "tests/unit/config/documents.h"

namespace tamp::test {
namespace {

using testing::ElementsAre;
using testing::Field;

Result<Schema> WithDimension(std::string_view keys) {
  return ParseSchema(SchemaDocument(fmt::format(R"({{"dimensionFieldSpecs": [{{"name": "x", {}}}]}})", keys)));
}

Result<Schema> WithDateTime(std::string_view keys) {
  return ParseSchema(SchemaDocument(fmt::format(R"({{"dateTimeFieldSpecs": [{{"name": "ts", {}}}]}})", keys)));
}

std::string LastFormat(const Result<Schema>& schema) { return Must(schema).fields.back().time_format->canonical(); }
std::string Canonical(std::string_view format) { return Must(TimeFormat::Parse(format)).canonical(); }

TEST(Schema, OrdersColumnsByKind) {
  const Schema schema = Must(ParseSchema(SchemaDocument()));
  EXPECT_THAT(schema.fields, ElementsAre(Field(&FieldSpec::name, "page"), Field(&FieldSpec::name, "tags"),
                                         Field(&FieldSpec::name, "clicks"), Field(&FieldSpec::name, "ts")));
  EXPECT_TRUE(schema.Find("tags")->multi_value);
  EXPECT_EQ(schema.Find("clicks")->kind, FieldKind::kMetric);
  EXPECT_EQ(schema.Find("clicks")->default_null_value, "7");
  EXPECT_EQ(schema.Find("Clicks"), nullptr);
}

TEST(Schema, StoredDocumentHasFieldTypesAndParsesAgain) {
  const Schema schema = Must(ParseSchema(SchemaDocument(R"({"timeFieldSpec": null})")));
  const Json stored = Must(ParseJson(schema.document));
  EXPECT_EQ(stored["dimensionFieldSpecs"][1]["fieldType"], "DIMENSION");
  EXPECT_EQ(stored["metricFieldSpecs"][0]["fieldType"], "METRIC");
  EXPECT_EQ(stored["dateTimeFieldSpecs"][0]["fieldType"], "DATE_TIME");
  const Schema again = Must(ParseSchema(stored));
  EXPECT_EQ(again.document, schema.document);
  EXPECT_EQ(again.unrecognized, "{}");
}

TEST(Schema, ReportsUnknownKeysByPointer) {
  const Schema schema = Must(ParseSchema(
      SchemaDocument(R"({"a/b": 1, "metricFieldSpecs": [{"name": "m", "dataType": "INT", "colour": "red"}]})")));
  EXPECT_EQ(schema.unrecognized, R"({"/a~1b":1,"/metricFieldSpecs/0/colour":"red"})");
}

TEST(Schema, RefusalsNameTheCause) {
  const std::vector<Refusal> refusals{
      {"[]", "a schema must be an object"},
      {R"({"schemaName": null})", "schemaName is required"},
      {R"({"schemaName": "../x"})", "slash"},
      {R"({"schemaName": ".."})", "one dot"},
      {R"({"schemaName": "a\nb"})", "'a\\x0ab' contains white space or a control"},
      {R"({"schemaName": "a\u009bb"})", "control character"},
      {R"({"dimensionFieldSpecs": {}})", "dimensionFieldSpecs must be an array"},
      {R"({"dimensionFieldSpecs": [3]})", "dimensionFieldSpecs[0] must be an object"},
      {R"({"dimensionFieldSpecs": [{"name": "a"}]})", "column 'a': dimensionFieldSpecs[0].dataType is required"},
      {R"({"dimensionFieldSpecs": [{"name": "a", "dataType": "TEXT"}]})", "'TEXT' is not one of INT"},
      {R"({"dimensionFieldSpecs": [{"name": "a b", "dataType": "INT"}]})", "white space"},
      {R"({"dimensionFieldSpecs": [{"name": "$docId", "dataType": "INT"}]})", "reserved"},
      {R"({"dimensionFieldSpecs": [{"name": "__TAMP_x", "dataType": "INT"}]})", "reserved"},
      {R"({"dimensionFieldSpecs": [{"name": "ts", "dataType": "INT"}]})", "'ts' is defined twice"},
      {R"({"dimensionFieldSpecs": [{"name": "TS", "dataType": "INT"}]})", "differ only in case"},
      {R"({"metricFieldSpecs": [{"name": "m", "dataType": "STRING"}]})", "a metric column cannot be STRING"},
      {R"({"metricFieldSpecs": [{"name": "m", "dataType": "INT", "singleValueField": false}]})", "singleValueField"},
      {R"j({"metricFieldSpecs": [{"name": "m", "dataType": "INT", "transformFunction": "f(a)"}]})j",
       "metricFieldSpecs[0].transformFunction: the function 'f' is not supported"},
      {R"({"complexFieldSpecs": [{"name": "m", "dataType": "MAP"}]})", "complexFieldSpecs is not supported"},
      {R"({"primaryKeyColumns": ["id"]})", "primaryKeyColumns: there is no column 'id'"},
      {R"({"enableColumnBasedNullHandling": "yes"})", "enableColumnBasedNullHandling: 'yes'"},
      {R"({"dimensionFieldSpecs": null, "metricFieldSpecs": [], "dateTimeFieldSpecs": null})", "no columns"},
  };
  for (const auto& [patch, message] : refusals) {
    EXPECT_THAT(ParseSchema(SchemaDocument(patch)), FailsWith(Code::kInvalid, message)) << patch;
  }
  EXPECT_THAT(ParseSchema(SchemaDocument(fmt::format(R"({{"schemaName": "{}"}})", std::string(201, 'a')))),
              FailsWith(Code::kInvalid, "longer than 200"));
}

TEST(Schema, DefaultValueHasToFitItsType) {
  struct Case {
    const char* type;
    const char* fits;
    const char* does_not_fit;
  };
  for (const auto& [type, fits, does_not_fit] : std::vector<Case>{
           {"INT", "-2147483648", "2147483648"},
           {"LONG", R"("9223372036854775807")", "1.5"},
           {"FLOAT", R"("-Infinity")", "1e39"},
           {"DOUBLE", "1e39", R"("NaN")"},
           {"BIG_DECIMAL", R"("-99999999999999999999.500")", R"("1e20")"},
           {"BIG_DECIMAL", R"("1e-18")", R"("1e-19")"},
           {"BOOLEAN", "true", "2"},
           {"TIMESTAMP", R"("2026-03-01 00:00:00")", R"("soon")"},
           {"BYTES", R"("00fF")", R"("0g")"},
           {"UUID", R"("61d16c75-6994-46b7-a15b-8b538852e50e")", R"("61d16c75")"},
           {"STRING", R"("")", "[]"},
       }) {
    EXPECT_THAT(WithDimension(fmt::format(R"("dataType": "{}", "defaultNullValue": {})", type, fits)), IsOk()) << fits;
    EXPECT_THAT(WithDimension(fmt::format(R"("dataType": "{}", "defaultNullValue": {})", type, does_not_fit)),
                FailsWith(Code::kInvalid, "defaultNullValue"))
        << does_not_fit;
  }
}

TEST(Schema, DecimalPrecisionAndScale) {
  const auto size = [](std::string_view keys) {
    const FieldSpec field = Must(WithDimension(fmt::format(R"("dataType": "BIG_DECIMAL"{})", keys))).fields[0];
    return std::pair(field.precision, field.scale);
  };
  EXPECT_EQ(size(""), std::pair(38, 18));
  EXPECT_EQ(size(R"(, "precision": 10)"), std::pair(10, 0));
  EXPECT_EQ(size(R"(, "precision": "10", "scale": 2)"), std::pair(10, 2));
  EXPECT_THAT(WithDimension(R"("dataType": "BIG_DECIMAL", "precision": 39)"), FailsWith(Code::kInvalid, "precision"));
  EXPECT_THAT(WithDimension(R"("dataType": "BIG_DECIMAL", "precision": 4, "scale": 5)"),
              FailsWith(Code::kInvalid, "scale"));
}

TEST(Schema, StringsAreCutOnlyWhereALengthIsSet) {
  EXPECT_EQ(Must(WithDimension(R"("dataType": "STRING")")).fields[0].max_length, std::nullopt);
  EXPECT_EQ(Must(WithDimension(R"("dataType": "STRING", "maxLength": 5)")).fields[0].length_strategy,
            LengthStrategy::kTrim);
  EXPECT_EQ(Must(WithDimension(R"("dataType": "JSON", "maxLength": 5)")).fields[0].length_strategy,
            LengthStrategy::kNoAction);
  EXPECT_EQ(Must(WithDimension(R"("dataType": "JSON", "maxLength": 5, "maxLengthExceedStrategy": "ERROR")"))
                .fields[0]
                .length_strategy,
            LengthStrategy::kError);
}

TEST(Schema, DateTimeColumns) {
  EXPECT_EQ(LastFormat(WithDateTime(R"("dataType": "TIMESTAMP", "format": "1:DAYS:EPOCH", "granularity": "HOURS")")),
            Canonical("TIMESTAMP"));
  EXPECT_THAT(WithDateTime(R"("dataType": "LONG", "granularity": "HOURS")"),
              FailsWith(Code::kInvalid, "format is required"));
  for (const char* granularity : {"", "1", "0:HOURS", "1:WEEKS", "HOURS|x", "HOURS|1|2"}) {
    EXPECT_THAT(WithDateTime(fmt::format(R"("dataType": "LONG", "format": "EPOCH", "granularity": "{}")", granularity)),
                FailsWith(Code::kInvalid, "granularity"))
        << granularity;
  }
  const std::string days = R"("dataType": "INT", "format": "EPOCH|DAYS", "granularity": "DAYS|1", "sampleValue": )";
  EXPECT_THAT(WithDateTime(days + "20000"), IsOk());
  EXPECT_THAT(WithDateTime(days + "20260301"), FailsWith(Code::kInvalid, "sampleValue"));
}

TEST(Schema, LegacyTimeFieldIsADateTimeColumnUnlessItConverts) {
  const auto legacy = [](std::string_view outgoing) {
    return ParseSchema(SchemaDocument(fmt::format(R"({{"timeFieldSpec": {{"outgoingGranularitySpec": {},
        "incomingGranularitySpec": {{"name": "t", "dataType": "INT", "timeType": "MINUTES", "timeUnitSize": 5}}}}}})",
                                                  outgoing)));
  };
  EXPECT_EQ(LastFormat(legacy("null")), Canonical("5:MINUTES:EPOCH"));
  EXPECT_THAT(legacy(R"({"name": "t", "dataType": "INT", "timeType": "MINUTES", "timeUnitSize": "5"})"), IsOk());
  EXPECT_THAT(legacy(R"({"name": "day", "dataType": "INT", "timeType": "DAYS"})"),
              FailsWith(Code::kInvalid, "timeFieldSpec.outgoingGranularitySpec"));
}

TEST(Schema, AnUpdateMayAddColumnsButNotChangeTheirMeaning) {
  const Schema before = Must(ParseSchema(SchemaDocument(R"({"primaryKeyColumns": ["page"]})")));
  const auto update = [&](std::string_view patch) {
    return CheckCompatible(before, Must(ParseSchema(Patched(before.document, patch))));
  };
  EXPECT_THAT(
      update(R"({"metricFieldSpecs": [{"name": "n", "dataType": "INT"}, {"name": "clicks", "dataType": "LONG"}]})"),
      IsOk());
  EXPECT_THAT(update(R"({"metricFieldSpecs": []})"), FailsWith(Code::kInvalid, "'clicks' would be removed"));
  EXPECT_THAT(update(R"({"metricFieldSpecs": [{"name": "clicks", "dataType": "INT"}]})"),
              FailsWith(Code::kInvalid, "from LONG to INT"));
  EXPECT_THAT(update(R"({"dateTimeFieldSpecs": [{"name": "ts", "dataType": "LONG", "format": "EPOCH|SECONDS",
                                                 "granularity": "DAYS"}]})"),
              FailsWith(Code::kInvalid, "'ts' would change its format"));
  EXPECT_THAT(update(R"({"metricFieldSpecs": [], "dimensionFieldSpecs": [{"name": "page", "dataType": "STRING"},
                                                                       {"name": "clicks", "dataType": "LONG"},
          {"name": "tags", "dataType": "STRING", "singleValueField": false}]})"),
              FailsWith(Code::kInvalid, "'clicks' would move"));
  EXPECT_THAT(update(R"({"primaryKeyColumns": ["ts"]})"), FailsWith(Code::kInvalid, "primaryKeyColumns"));
}

}  // namespace
}  // namespace tamp::test
