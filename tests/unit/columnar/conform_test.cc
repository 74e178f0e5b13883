#include "common/columnar/conform.h"

#include <arrow/array/array_dict.h>
#include <arrow/array/array_primitive.h>
#include <arrow/json/from_string.h>
#include <arrow/record_batch.h>

#include "common/columnar/arrays.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/partitioner.h"
#include "common/columnar/time_column.h"
#include "common/columnar/value_text.h"
#include "tests/unit/columnar/tables.h"

namespace tamp::test {
namespace {

using TypePtr = std::shared_ptr<arrow::DataType>;
using arrow::TimeUnit;

ArrayPtr Array(const TypePtr& type, std::string_view json) {
  return Must(FromArrow(arrow::json::ArrayFromJSONString(type, json)));
}

ArrayPtr Coded(std::string_view codes, const ArrayPtr& entries) {
  return std::make_shared<arrow::DictionaryArray>(arrow::dictionary(arrow::int32(), entries->type()),
                                                  Array(arrow::int32(), codes), entries);
}

FieldSpec Field(const std::string& spec) { return MakeTable({"v:" + spec})->schema.fields[0]; }

std::string Text(const ArrayPtr& column) {
  Must(FromArrow(column->ValidateFull()));
  Lines values(column->length());
  for (int64_t i = 0; i < column->length(); ++i) AppendJson(*column, i, values[i]);
  return Join(values, ",");
}

struct Conversion {
  ArrayPtr from;
  std::string field;
  std::string expected;
};

TEST(ConformTest, WhatConformsIsNotCopied) {
  const ArrayPtr words = Array(arrow::utf8(), R"(["a", "é"])");
  for (const auto& [column, field, unused] : std::vector<Conversion>{
           {words, "STRING"},
           {Coded("[1, null, 0]", words), "STRING"},
           {Array(arrow::int64(), "[1, null]"), "LONG:EPOCH"},
           {Array(arrow::float64(), "[NaN, 0]"), "DOUBLE"},
           {Array(arrow::timestamp(TimeUnit::MICRO, "UTC"), "[1]"), "TIMESTAMP"},
       }) {
    BadValues bad;
    EXPECT_EQ(Must(ColumnConformer(Field(field)).Conform(column, bad)), column) << field;
    EXPECT_TRUE(bad.empty());
    EXPECT_EQ(Must(ConvertStoredColumn(column, Field(field))), column) << field;
  }
}

TEST(ConformTest, ConvertsOtherTypes) {
  const ArrayPtr noon = Array(arrow::timestamp(TimeUnit::NANO), "[1709208000000999999, null]");
  const ArrayPtr leap_day = Array(arrow::date32(), "[19782]");
  for (const auto& [column, field, expected] : std::vector<Conversion>{
           {Array(arrow::uint8(), "[255, null]"), "LONG", "255,null"},
           {Array(arrow::float64(), "[3, 1e18]"), "LONG", "3,1000000000000000000"},
           {Array(arrow::int64(), "[9007199254740993]"), "BIG_DECIMAL", "9007199254740993"},
           {Array(arrow::decimal128(5, 2), R"(["-0.05"])"), "DOUBLE", "-0.05"},
           {Array(arrow::boolean(), "[true]"), "INT", "1"},
           {Array(arrow::float32(), "[0.1, -0.0]"), "DOUBLE", "0.10000000149011612,0.0"},
           {Array(arrow::large_utf8(), R"(["00ff"])"), "BYTES", R"("00ff")"},
           {Coded("[1, null]", Array(arrow::binary(), R"(["a", "b"])")), "STRING", R"("b",null)"},
           {Coded("[1, 1]", Array(arrow::utf8(), R"(["unused", "7"])")), "INT", "7,7"},
           {Array(arrow::int32(), "[1, null, 2]"), "LONG[]", "[1],null,[2]"},
           {Array(arrow::list(arrow::int8()), "[[0], [1, null], null, []]")->Slice(1), "STRING[]",
            R"(["1",null],null,[])"},
           {Array(arrow::list(arrow::int32()), "[[1], [], null]"), "INT", "1,null,null"},
           {Array(arrow::struct_({arrow::field("a", arrow::list(arrow::int32()))}), "[[[1]]]"), "JSON",
            R"("{\"a\":[1]}")"},
           {Array(arrow::null(), "[null]"), "BYTES[]", "null"},
           {noon, "TIMESTAMP", R"("2024-02-29T12:00:00.000999Z",null)"},
           {noon, "INT:EPOCH|HOURS", "474780,null"},
           {noon, "LONG:EPOCH|NANOSECONDS", "1709208000000999999,null"},
           {noon, "STRING:SIMPLE_DATE_FORMAT|yyyy-MM-dd HH|Asia/Tokyo", R"("2024-02-29 21",null)"},
           {leap_day, "INT:SIMPLE_DATE_FORMAT|yyyyMMdd|America/New_York", "20240229"},
           {leap_day, "LONG:EPOCH", "1709164800000"},
           {leap_day, "STRING", R"("2024-02-29")"},
       }) {
    const ArrayPtr converted = Must(ConvertStoredColumn(column, Field(field)));
    EXPECT_EQ(Text(converted), expected) << field;
    EXPECT_TRUE(Must(Densify(converted))->type()->Equals(StorageType(Field(field)))) << field;
  }
}

TEST(ConformTest, RefusesToLoseAnything) {
  for (const auto& [column, field, message] : std::vector<Conversion>{
           {Array(arrow::int64(), "[1, 2147483648]"), "INT", "column 'v': '2147483648' is outside the range of INT"},
           {Array(arrow::uint64(), "[18446744073709551615]"), "LONG", "outside the range"},
           {Array(arrow::float64(), "[0.5]"), "LONG", "'0.5' has a fraction"},
           {Array(arrow::float64(), "[NaN]"), "INT", "'NaN' is not a number"},
           {Array(arrow::float64(), "[1e300]"), "FLOAT", "outside the range"},
           {Array(arrow::int64(), "[9223372036854775807]"), "TIMESTAMP", "too far from 1970"},
           {Array(arrow::list(arrow::int32()), "[[1, 2]]"), "INT", "a list of 2 values"},
           {Array(arrow::int32(), "[10]"), "BYTES", "cannot be BYTES"},
           // Together these two are valid UTF-8.
           {Array(arrow::binary(), "[\"\xc3\", \"\xa9\"]"), "STRING", "'\\xc3' is not valid UTF-8"},
       }) {
    EXPECT_THAT(ConvertStoredColumn(column, Field(field)), FailsWith(Code::kInvalid, message));
  }
}

TEST(TimeColumnTest, ConvertsBothWays) {
  const auto times = std::static_pointer_cast<arrow::Int64Array>(Array(arrow::int64(), "[null, 86400000, -86400000]"));
  for (const auto& [field, expected] : std::vector<std::pair<std::string, std::string>>{
           {"INT:EPOCH|DAYS", "null,1,-1"},
           {"LONG:EPOCH|MICROSECONDS", "null,86400000000,-86400000000"},
           {"DOUBLE:EPOCH|HOURS", "null,24.0,-24.0"},
           {"STRING:EPOCH|SECONDS", R"(null,"86400","-86400")"},
           {"LONG:SIMPLE_DATE_FORMAT|yyyyMMdd", "null,19700102,19691231"},
           {"STRING:TIMESTAMP", R"(null,"1970-01-02 00:00:00.000","1969-12-31 00:00:00.000")"},
           {"TIMESTAMP:TIMESTAMP", R"(null,"1970-01-02T00:00:00.000Z","1969-12-31T00:00:00.000Z")"},
       }) {
    const ArrayPtr column = Must(FromEpochMs(times, Field(field)));
    EXPECT_EQ(Text(column), expected);
    EXPECT_EQ(Text(Must(ToEpochMs(column->Slice(1), Field(field)))), "86400000,-86400000") << field;
  }
  EXPECT_EQ(Must(ToEpochMs(times, Field("LONG:EPOCH"))), times);
  EXPECT_EQ(Must(FromEpochMs(times, Field("LONG:EPOCH"))), times);
  EXPECT_THAT(FromEpochMs(times, Field("INT:EPOCH|MICROSECONDS")), FailsWith(Code::kInvalid, "range of INT"));
}

TEST(TimeColumnTest, OnlyTheDictionaryEntriesInUseMatter) {
  const ArrayPtr entries = Array(arrow::utf8(), R"(["1970-01-02", "never"])");
  const FieldSpec field = Field("STRING:SIMPLE_DATE_FORMAT|yyyy-MM-dd");
  EXPECT_EQ(Text(Must(ToEpochMs(Coded("[0, null, 0]", entries), field))), "86400000,null,86400000");
  EXPECT_THAT(ToEpochMs(Coded("[0, 1]", entries), field), FailsWith(Code::kInvalid, "column 'v': 'never'"));
}

TEST(PartitionerTest, HashesValuesAsJavaPrintsThem) {
  const PartitionFunction function = Must(PartitionFunction::Make("Murmur", INT32_MAX, {}));
  for (const auto& [column, field, texts] : std::vector<Conversion>{
           {Array(arrow::int32(), "[-5, null]"), "INT", "-5,-2147483648"},
           {Array(arrow::int64(), "[null]"), R"(LONG:{"defaultNullValue": 3})", "3"},
           {Array(arrow::float64(), "[1, 1e7, 0.00012, null]"), "DOUBLE", "1.0,1.0E7,1.2E-4,-Infinity"},
           {Array(arrow::float32(), "[0.1]"), "FLOAT", "0.1"},
           {Array(arrow::boolean(), "[true, null]"), "BOOLEAN", "1,0"},
           {Array(arrow::binary(), R"(["A"])"), "BYTES", "41"},
           {Array(arrow::timestamp(TimeUnit::MICRO, "UTC"), "[5999]"), "TIMESTAMP", "5"},
           {Coded("[0, 1, null, 1]", Array(arrow::utf8(), R"(["a", "b"])"))->Slice(1), "STRING", "b,null,b"},
       }) {
    std::vector<int32_t> expected;
    for (const std::string& text : Split(texts, ',')) expected.push_back(Must(function.PartitionOf(text)));
    BadValues bad;
    EXPECT_EQ(Must(PartitionValues(*column, Field(field), function, bad)), expected) << texts;
  }
}

TEST(PartitionerTest, ColumnsCombineLikeDigits) {
  const DefinitionPtr table = MakeTable({"b:INT", "a:STRING"}, R"({"tableIndexConfig": {"segmentPartitionConfig": {
      "columnPartitionMap": {"a": {"functionName": "Modulo", "numPartitions": 3},
                             "b": {"functionName": "Modulo", "numPartitions": 10}}}}})");
  const BatchPtr batch = MakeBatch({Array(arrow::int32(), "[17, 1, 2]"), Array(arrow::utf8(), R"(["5", "0", null])")});
  EXPECT_THAT(Must(PartitionRows(*batch, *table)), testing::ElementsAre(27, 1, 2));
  EXPECT_THAT(Load(table, "a,b\n1,1\nx,1\n"), FailsWith(Code::kInvalid, "line 3, column 'a': 'x' is not an integer"));
}

}  // namespace
}  // namespace tamp::test
