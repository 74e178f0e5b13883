#include "common/delta/statistics.h"

#include <arrow/array/builder_binary.h>
#include <arrow/compute/api.h>

#include <random>

#include "common/base/json.h"
#include "common/columnar/arrays.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/segment_writer.h"
#include "common/delta/footer_statistics.h"
#include "tests/support/files.h"
#include "tests/unit/columnar/tables.h"

namespace tamp::test {
namespace {

using delta::ColumnStatistics;
using testing::ElementsAre;
using testing::IsEmpty;
using RowGroups = std::vector<Lines>;

constexpr const char* kNull = "null";

std::string Repeated(const std::string& text, int times) { return Join(Lines(times, text), ""); }

arrow::Datum CastTo(const arrow::Datum& values, const std::shared_ptr<arrow::DataType>& type) {
  return Must(FromArrow(arrow::compute::Cast(values, type)));
}

// A table of the one column x. Its values are given as text, and timestamps as microseconds.
class Column {
 public:
  explicit Column(const std::string& type) : table_(MakeTable({"x:" + type})) { InitializeArrow(); }

  ArrayPtr Values(const Lines& texts) const {
    arrow::StringBuilder builder;
    for (const std::string& text : texts) Must(FromArrow(text == kNull ? builder.AppendNull() : builder.Append(text)));
    const arrow::Datum values = Must(FromArrow(builder.Finish()));
    return CastTo(type()->id() == arrow::Type::TIMESTAMP ? CastTo(values, arrow::int64()) : values, type())
        .make_array();
  }

  std::vector<ColumnStatistics> Describe(const RowGroups& groups) {
    const std::string file = std::to_string(files_++);
    const auto writer = Must(SegmentWriter::Open(Must(store_->Create(file)), table_->schema, {.buffer_bytes = 0}));
    for (const Lines& group : groups) Must(writer->Write(MakeBatch({Values(group)})));
    Must(writer->Finish());
    return Must(delta::ReadFooterStatistics(Must(store_->Open(file)), *table_));
  }

  Lines Bounds(const RowGroups& groups) {
    const ColumnStatistics column = Describe(groups).at(0);
    return column.min.empty() && column.max.empty() ? Lines() : Lines{column.min, column.max};
  }

  // Whether `comparison` holds between each value and the bound, which Arrow parses.
  bool All(const Lines& texts, const char* comparison, const std::string& bound) const {
    const std::string text = bound.starts_with('"') ? Must(ParseJson(bound)).get<std::string>() : bound;
    const auto holds =
        Must(FromArrow(arrow::compute::CallFunction(comparison, {Values(texts), CastTo(arrow::Datum(text), type())})));
    return holds.array_as<arrow::BooleanArray>()->false_count() == 0;
  }

 private:
  std::shared_ptr<arrow::DataType> type() const { return StorageType(table_->schema.fields[0]); }

  DefinitionPtr table_;
  TempDir folder_;
  std::shared_ptr<DeepStore> store_ = Must(OpenDeepStore(folder_.path().string()));
  int files_ = 0;
};

struct Pool {
  std::string type;
  Lines bounded;
  Lines awkward;  // A file with one of these may go without bounds.
};

std::vector<Pool> Pools() {
  const std::string last = "\U0010FFFF";
  const std::string nines(20, '9');
  const Lines not_finite{"nan", "inf", "-inf"};
  return {
      {"INT", {"-2147483648", "-300", "-1", "0", "1", "255", "256", "2147483647"}},
      {"LONG", {"-9223372036854775808", "-1", "0", "7", "9007199254740993", "9223372036854775807"}},
      {"FLOAT", {"-3.4028234e38", "-0.1", "-0.0", "0", "1e-45", "0.1", "0.7", "16777216"}, not_finite},
      {"DOUBLE", {"-1.7976931348623157e308", "-0.0", "0", "5e-324", "0.30000000000000004", "1e22"}, not_finite},
      {"BIG_DECIMAL",
       {"-" + nines + ".999999999999999999", "-1e-18", "0", "128e-18", "1", nines + ".000000000000000001"}},
      {R"(BIG_DECIMAL:{"precision": 3, "scale": 1})", {"-99.9", "-12.9", "-0.1", "0", "12.8", "25.6", "99.9"}},
      {"TIMESTAMP",
       {"-62135596800000000", "-1001", "-1", "0", "1", "999", "1700000000123456", "253402300799999000"},
       {"-9223372036854775808", "-62135596800000001", "253402300799999001", "9223372036854775807"}},
      {"STRING",
       {"", std::string("a\0b", 3), "\"\\\n", "\x7f", "é", "\uFFFF", "😀", Repeated("z", 48), Repeated("z", 49),
        "z" + Repeated("😀", 30), Repeated("é", 100), Repeated("\x01", 5000), Repeated("😀", 5000)},
       {Repeated(last, 20), Repeated(last, 5000), Repeated("z", 48) + last + "a"}},
      {"BOOLEAN", {"false", "true"}},
  };
}

// Few values in many rows reach Tamp's own encoder, and the rest Arrow's.
RowGroups RandomGroups(const Pool& pool, std::mt19937& random) {
  RowGroups groups(1 + random() % 4);
  for (Lines& group : groups) {
    Lines chosen;
    for (size_t count = 1 + random() % 3; count > 0; --count) {
      const Lines& from = !pool.awkward.empty() && random() % 12 == 0 ? pool.awkward : pool.bounded;
      chosen.push_back(random() % 4 == 0 ? kNull : from[random() % from.size()]);
    }
    group.resize(random() % 2 == 0 ? 2 : 100);
    for (std::string& value : group) value = chosen[random() % chosen.size()];
  }
  return groups;
}

void ExpectTrueStatistics(Column& column, const Pool& pool, const RowGroups& groups) {
  Lines all;
  for (const Lines& group : groups) all.insert(all.end(), group.begin(), group.end());
  const bool awkward = std::ranges::find_first_of(all, pool.awkward) != all.end();
  const std::vector<ColumnStatistics> found = column.Describe(groups);
  ASSERT_EQ(found.size(), 1);
  const bool has_nan = std::ranges::count(all, "nan") > 0;
  EXPECT_EQ(found[0].nulls, has_nan ? ColumnStatistics::kUnknown : std::ranges::count(all, kNull));
  if (found[0].min.empty()) {
    EXPECT_TRUE(awkward || found[0].nulls == std::ssize(all));
    return;
  }
  EXPECT_TRUE(column.All(all, "greater_equal", found[0].min)) << found[0].min;
  EXPECT_TRUE(column.All(all, "less_equal", found[0].max)) << found[0].max;
}

TEST(StatisticsTest, NoValueLiesOutsideItsFilesBounds) {
  for (const Pool& pool : Pools()) {
    Column column(pool.type);
    for (unsigned seed = 0; seed < 60 && !HasFailure(); ++seed) {
      SCOPED_TRACE(fmt::format("{}, seed {}", pool.type, seed));
      std::mt19937 random(seed);
      ExpectTrueStatistics(column, pool, RandomGroups(pool, random));
    }
  }
}

TEST(StatisticsTest, NumbersKeepEveryDigit) {
  EXPECT_THAT(Column("LONG").Bounds({{"5", "9223372036854775806"}, {kNull}, {"-3"}}),
              ElementsAre("-3", "9223372036854775806"));
  EXPECT_THAT(Column("FLOAT").Bounds({{"0.1", "0.7"}}), ElementsAre("0.10000000149011612", "0.699999988079071"));
  EXPECT_THAT(Column("DOUBLE").Bounds({{"0"}}), ElementsAre("-0.0", "0.0"));
  EXPECT_THAT(Column("BIG_DECIMAL").Bounds({{"-1e-18", "12345678901234567890.123456789012345679"}}),
              ElementsAre("-0.000000000000000001", "12345678901234567890.123456789012345679"));
}

TEST(StatisticsTest, TimesAndLongTextsAreRoundedOutwards) {
  EXPECT_THAT(Column("TIMESTAMP").Bounds({{"-1", "1001"}}),
              ElementsAre(R"("1969-12-31T23:59:59.999Z")", R"("1970-01-01T00:00:00.002Z")"));
  const std::string start = "\"a" + Repeated("é", 23);
  EXPECT_THAT(Column("STRING").Bounds({{"a" + Repeated("é", 30)}}), ElementsAre(start + "\"", start + "\U0010FFFF\""));
}

TEST(StatisticsTest, WhatTheLogCannotHoldIsLeftOut) {
  EXPECT_THAT(Column("DOUBLE").Bounds({{"1"}, {"2", "nan"}}), IsEmpty());
  EXPECT_THAT(Column("DOUBLE").Bounds({{"1", "inf"}}), IsEmpty());
  EXPECT_THAT(Column("TIMESTAMP").Bounds({{"0", "253402300799999001"}}), IsEmpty());
  EXPECT_THAT(Column("BYTES").Describe({{"a", kNull}}), ElementsAre(ColumnStatistics{"x", "binary", 1}));
}

TEST(StatisticsTest, AFileThatIsNotParquetIsAnError) {
  EXPECT_THAT(delta::ReadFooterStatistics(FileOf("some other bytes"), *MakeTable({"x:INT"})),
              FailsWith(Code::kInvalid, "Parquet"));
}

std::string StatsOf(const std::vector<ColumnStatistics>& columns) {
  const Segment segment{.rows = 9, .statistics = delta::StoreStatistics(columns)};
  EXPECT_EQ(delta::StatisticsOf(segment), columns);
  return delta::StatsString(segment, MakeTable({"a\":LONG", "x:DOUBLE", "bytes:BYTES", "added:INT"})->schema);
}

TEST(StatisticsTest, TheLogBoundsAllOfAFilesColumnsOrNone) {
  const ColumnStatistics a{"a\"", "long", 1, "2", "3"};
  EXPECT_EQ(StatsOf({a, {"x", "double", 9}, {"bytes", "binary", 0}}),
            R"({"numRecords":9,"minValues":{"a\"":2},"maxValues":{"a\"":3},"nullCount":{"a\"":1,"x":9,"bytes":0},)"
            R"("tightBounds":false})");
  const std::string unbounded = R"({"numRecords":9,"nullCount":{"a\"":1},"tightBounds":false})";
  EXPECT_EQ(StatsOf({a, {"x", "double", ColumnStatistics::kUnknown}}), unbounded);
  EXPECT_EQ(StatsOf({a, {"x", "long", 0, "1", "1"}}), unbounded);
  EXPECT_EQ(StatsOf({a, {"gone", "long", 0, "1", "1"}}), unbounded);
  EXPECT_EQ(StatsOf({}), R"({"numRecords":9,"tightBounds":false})");
}

}  // namespace
}  // namespace tamp::test
