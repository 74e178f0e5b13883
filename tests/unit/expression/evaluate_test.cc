#include "common/columnar/transform/evaluate.h"

#include <arrow/array/array_base.h>
#include <arrow/json/from_string.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "common/columnar/arrow_status.h"
#include "tests/support/results.h"

namespace tamp::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class StoredRows : public ::testing::Test {
 protected:
  StoredRows() {
    Add({.name = "user"}, R"(["ann", "bo", null, "ann"])", arrow::dictionary(arrow::int32(), arrow::utf8()));
    Add({.name = "n", .type = DataType::kInt}, "[1, 2, 3, null]");
    Add({.name = "ratio", .type = DataType::kFloat}, "[0.1, 0.2, 0.3, 0.4]");
    Add({.name = "price", .type = DataType::kBigDecimal, .precision = 30, .scale = 2},
        R"(["12345678901234567890.01", "12345678901234567890.02", "1.00", null])");
    Add({.name = "at", .type = DataType::kTimestamp}, "[0, 1, 86400000000, null]");
    Add({.name = "raw", .type = DataType::kBytes}, R"(["A", "B", null, "A"])");
  }

  void Add(const FieldSpec& field, const char* values, const std::shared_ptr<arrow::DataType>& type = nullptr) {
    schema_.fields.push_back(field);
    const ArrayPtr column = Must(FromArrow(arrow::json::ArrayFromJSONString(type ? type : StorageType(field), values)));
    batch_ = Must(FromArrow(batch_->AddColumn(batch_->num_columns(), field.name, column)));
  }

  Result<std::vector<int32_t>> Where(std::string_view condition) const {
    return transform::RowsWhere(Must(ParseExpression(condition)), *batch_, schema_);
  }

  Schema schema_;
  BatchPtr batch_ = arrow::RecordBatch::Make(arrow::schema(arrow::FieldVector()), 4, arrow::ArrayVector());
};

TEST_F(StoredRows, MatchOnlyWhereTheConditionIsTrue) {
  EXPECT_THAT(Must(Where("user = 'ann'")), ElementsAre(0, 3));
  EXPECT_THAT(Must(Where("user NOT IN ('ann')")), ElementsAre(1));
  EXPECT_THAT(Must(Where("NOT n > 1")), ElementsAre(0));
  EXPECT_THAT(Must(Where("n IN (2, 3)")), ElementsAre(1, 2));
  EXPECT_THAT(Must(Where("1 = 1")), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(Must(Where("n = NULL")), IsEmpty());
}

TEST_F(StoredRows, AreComparedWithAllTheirDigits) {
  EXPECT_THAT(Must(Where("ratio = 0.1")), ElementsAre(0));
  EXPECT_THAT(Must(Where("price = 12345678901234567890.02")), ElementsAre(1));
  EXPECT_THAT(Must(Where("price IN (1, 2)")), ElementsAre(2));
  EXPECT_THAT(Must(Where("at > '1970-01-01'")), ElementsAre(1, 2));
  EXPECT_THAT(Must(Where("at = 86400000")), ElementsAre(2));
  EXPECT_THAT(Must(Where("raw = '42'")), ElementsAre(1));
}

TEST_F(StoredRows, AreNeverMatchedOnAGuess) {
  EXPECT_THAT(Where("user > 1"), FailsWith(Code::kInvalid, "'ann' is not a number"));
  EXPECT_THAT(Where("(user + 1) IS NULL"), FailsWith(Code::kInvalid, "'ann' is not a number"));
  EXPECT_THAT(Where("usr = 'ann'"), FailsWith(Code::kInvalid, "there is no column 'usr'"));
}

TEST_F(StoredRows, GiveAColumnOfTheFieldsType) {
  BadValues bad;
  const ArrayPtr column = Must(
      transform::Evaluate(Must(ParseExpression("n * 1000000000")), *batch_, schema_, {.type = DataType::kInt}, bad));
  EXPECT_TRUE(
      column->Equals(*arrow::json::ArrayFromJSONString(arrow::int32(), "[1000000000, 2000000000, null, null]")));
  ASSERT_EQ(bad.size(), 1);
  EXPECT_EQ(bad.front().index, 2);
}

}  // namespace
}  // namespace tamp::test
