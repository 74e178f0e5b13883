#include <gtest/gtest.h>

#include <array>
#include <cmath>

#include "tests/unit/merge_executor/fixture.h"

namespace tamp::test {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;
using testing::SizeIs;

constexpr int64_t kHour = 3'600'000;
constexpr int64_t kMonday = 1'705'276'800'000;
constexpr int64_t kTuesday = kMonday + 24 * kHour;
constexpr const char* kPage = R"({"name": "page", "dataType": "STRING"})";
constexpr const char* kClicks = R"({"name": "clicks", "dataType": "LONG"})";
constexpr const char* kMillis = R"("dataType": "LONG", "format": "1:MILLISECONDS:EPOCH")";

DefinitionPtr Events(std::string_view dimensions = kPage, std::string_view metrics = kClicks,
                     std::string_view config = "{}", std::string_view time = kMillis) {
  return Define(fmt::format(R"("dimensionFieldSpecs": [{}], "metricFieldSpecs": [{}],
                               "dateTimeFieldSpecs": [{{"name": "ts", {}, "granularity": "1:DAYS"}}])",
                            dimensions, metrics, time),
                config);
}

StringMap DailyRollup(const char* clicks = "sum") {
  return {{"mergeType", "rollup"}, {"roundBucketTimePeriod", "1d"}, {"clicks.aggregationType", clicks}};
}

Rows Merged(const DefinitionPtr& definition, const Rows& rows, const StringMap& configs) {
  TestTable table(definition);
  return table.Read(Must(table.Merge({table.Load(rows)}, configs)).added);
}

TEST(Concat, KeepsEveryRowInOrderAndDescribesItsOutput) {
  TestTable table(Events());
  const Segment first = table.Load({{"z", 1, kMonday + 9}, {"a", 2, kMonday + 3}});
  const Segment second = table.Load({{"z", 1, kMonday + 9}});

  const Proposal proposal = Must(table.Merge({first, second}, {}));

  EXPECT_EQ(table.Read(proposal.added), (Rows{{"z", 1, kMonday + 9}, {"a", 2, kMonday + 3}, {"z", 1, kMonday + 9}}));
  ASSERT_THAT(proposal.added, SizeIs(1));
  const Segment& output = proposal.added[0];
  EXPECT_EQ(output.name, "merged_day_events_1705276800000_attempt2_0");
  EXPECT_EQ(output.file, output.name + ".parquet");
  EXPECT_EQ(output.time, (TimeRange{FromEpochMs(kMonday + 3), FromEpochMs(kMonday + 9)}));
  EXPECT_EQ(output.merge_level, "day");
  EXPECT_EQ(output.partition, std::nullopt);
  EXPECT_THAT(proposal.removed, ElementsAre(first.name, second.name));
  EXPECT_EQ(proposal.rows.read, 3);
  EXPECT_EQ(proposal.rows.combined, 0);
  EXPECT_FALSE(proposal.changes_rows);
}

// A batch is rounded in one of three ways, by how far apart its times lie.
TEST(Concat, RoundsTimesDownWhetherTheySpanMinutesDaysOrMonths) {
  for (const int64_t hours : {0, 1, 595, 596, 5000}) {
    const int64_t last = kMonday + hours * kHour;
    const Rows rows{{"a", 1, kMonday}, {"b", 1, kMonday + kHour - 1}, {"c", 1, last}, {"d", 1, last + kHour - 1}};
    EXPECT_EQ(Merged(Events(), rows, {{"roundBucketTimePeriod", "1h"}}),
              (Rows{{"a", 1, kMonday}, {"b", 1, kMonday}, {"c", 1, last}, {"d", 1, last}}))
        << hours << " hours";
  }
}

TEST(Concat, ChangesRowsOnlyIfAValueChanges) {
  TestTable table(Events());
  const Segment on_the_hour = table.Load({{nullptr, 1, kMonday + kHour}});
  EXPECT_FALSE(Must(table.Merge({on_the_hour}, {{"roundBucketTimePeriod", "1h"}})).changes_rows);
  EXPECT_FALSE(Must(table.Merge({on_the_hour}, {{"eraseDimensionValues", "page"}})).changes_rows);
  EXPECT_TRUE(Must(table.Merge({on_the_hour}, {{"roundBucketTimePeriod", "1d"}})).changes_rows);
  EXPECT_TRUE(Must(table.Merge({table.Load({{"a", 1, kMonday}})}, {{"eraseDimensionValues", "page"}})).changes_rows);
}

TEST(Concat, SortsStringsByUtf16Unit) {
  const auto sorted = Events(kPage, "", R"({"tableIndexConfig": {"sortedColumn": ["page"]}})");
  EXPECT_EQ(Merged(sorted, {{"\uffee", kMonday}, {"\U0001F600", kMonday}, {"z", kMonday}, {nullptr, kMonday}}, {}),
            (Rows{{nullptr, kMonday}, {"z", kMonday}, {"\U0001F600", kMonday}, {"\uffee", kMonday}}));
}

TEST(Rollup, GroupsOnRoundedTimeAndKeepsNullApart) {
  TestTable table(Events());
  const Segment input = table.Load({{"a", 1, kMonday + 1},
                                    {"", 2, kMonday},
                                    {nullptr, nullptr, kMonday},
                                    {"a", 4, kMonday + 2},
                                    {"a", nullptr, kMonday}});

  const Proposal proposal = Must(table.Merge({input}, DailyRollup()));

  EXPECT_EQ(table.Read(proposal.added), (Rows{{nullptr, nullptr, kMonday}, {"", 2, kMonday}, {"a", 5, kMonday}}));
  EXPECT_EQ(proposal.rows.combined, 2);
  EXPECT_TRUE(proposal.changes_rows);
}

TEST(Rollup, OrdersBySortedColumnThenByColumnName) {
  const auto table = Events(R"({"name": "z", "dataType": "INT"}, {"name": "b", "dataType": "INT"},
                               {"name": "a", "dataType": "INT"})",
                            "", R"({"tableIndexConfig": {"sortedColumn": ["z"]}})");
  EXPECT_EQ(Merged(table, {{2, 0, 0, kMonday}, {1, 1, 2, kMonday}, {1, 2, 1, kMonday}}, {{"mergeType", "rollup"}}),
            (Rows{{1, 2, 1, kMonday}, {1, 1, 2, kMonday}, {2, 0, 0, kMonday}}));
}

TEST(Rollup, ComparesListsWhole) {
  const auto table = Events(R"({"name": "tags", "dataType": "STRING", "singleValueField": false})");
  const Value ab = List({"a", "b"});
  const Value ba = List({"b", "a"});
  EXPECT_EQ(
      Merged(table, {{ba, 1, kMonday}, {ab, 2, kMonday}, {List({"z"}), 4, kMonday}, {ab, 8, kMonday}}, DailyRollup()),
      (Rows{{List({"z"}), 4, kMonday}, {ab, 10, kMonday}, {ba, 1, kMonday}}));
}

TEST(Rollup, ErasedDimensionsBecomeMissing) {
  const Rows rows{{"a", 1, kMonday}, {"b", 2, kMonday}};
  const StringMap erasing{{"mergeType", "rollup"}, {"eraseDimensionValues", "page"}};
  EXPECT_EQ(Merged(Events(), rows, erasing), (Rows{{nullptr, 3, kMonday}}));
  EXPECT_EQ(Merged(Events(R"({"name": "page", "dataType": "STRING", "defaultNullValue": "any"})"), rows, erasing),
            (Rows{{"any", 3, kMonday}}));
}

TEST(Rollup, NanIsLargerThanEveryNumber) {
  const auto table = Events("", R"({"name": "clicks", "dataType": "DOUBLE"})");
  const Rows rows{{2.0, kMonday}, {NAN, kMonday}, {1.0, kMonday}};
  EXPECT_EQ(Merged(table, rows, DailyRollup("min")), (Rows{{1.0, kMonday}}));
  EXPECT_EQ(Merged(table, rows, DailyRollup("max")), (Rows{{NAN, kMonday}}));
}

TEST(Rollup, SumThatOverflowsBecomesRowsWithTheExactTotal) {
  TestTable table(Events());
  const Segment input = table.Load({{"a", INT64_MAX, kMonday}, {"a", 1, kMonday}});

  const Proposal proposal = Must(table.Merge({input}, DailyRollup()));

  EXPECT_EQ(table.Read(proposal.added), (Rows{{"a", INT64_MAX, kMonday}, {"a", 1, kMonday}}));
  EXPECT_EQ(proposal.rows.combined, 0);
  const Segment late = table.Load({{"a", -5, kMonday}});
  EXPECT_EQ(table.Read(Must(table.Merge({proposal.added[0], late}, DailyRollup())).added),
            (Rows{{"a", INT64_MAX - 4, kMonday}}));
}

TEST(Rollup, DecimalSumIsExactBeyond128Bits) {
  const Int128 most = Int128{10'000'000'000'000'000'000ULL} * 10'000'000'000'000'000'000ULL - 1;
  const auto table = Events("", R"({"name": "clicks", "dataType": "BIG_DECIMAL"})");
  EXPECT_EQ(Merged(table, {{most - 1, kMonday}, {most - 1, kMonday}, {most, kMonday}, {-7, kMonday}}, DailyRollup()),
            (Rows{{most, kMonday}, {most, kMonday}, {most - 9, kMonday}}));
}

TEST(Rollup, LateRowsCombineByTheirOriginalTimes) {
  for (const char* first_merge : {"rollup", "concat", "dedup"}) {
    TestTable table(Events());
    StringMap configs = DailyRollup("firstWithTime");
    configs["mergeType"] = first_merge;
    const Segment early =
        table.Load({{"a", nullptr, kMonday + kHour}, {"a", 9, kMonday + 9 * kHour}, {"b", 9, kMonday + 9 * kHour}});
    const Segment merged = Must(table.Merge({early}, configs)).added.at(0);
    const Segment late = table.Load({{"a", 8, kMonday + 8 * kHour}, {"b", 10, kMonday + 10 * kHour}});

    const Proposal proposal = Must(table.Merge({merged, late}, DailyRollup("firstWithTime")));

    EXPECT_EQ(table.Read(proposal.added, {"__tamp_time_clicks"}),
              (Rows{{"a", 8, kMonday, (kMonday + 8 * kHour) * 1'000'000},
                    {"b", 9, kMonday, (kMonday + 9 * kHour) * 1'000'000}}))
        << first_merge;
  }
}

TEST(Rollup, LastValueGoesByEveryDigitOfItsTime) {
  for (const char* time :
       {R"("dataType": "TIMESTAMP", "format": "TIMESTAMP")", R"("dataType": "LONG", "format": "EPOCH|MICROSECONDS")"}) {
    const int64_t micros = kMonday * 1000;
    EXPECT_EQ(Merged(Events(kPage, kClicks, "{}", time), {{"a", 900, micros + 900}, {"a", 100, micros + 100}},
                     DailyRollup("lastWithTime")),
              (Rows{{"a", 900, micros}}));
  }
}

TEST(Rollup, RoundingAgainMovesNoTimeWhateverTheFormat) {
  const std::vector<std::array<const char*, 4>> cases = {
      {"SIMPLE_DATE_FORMAT|yyyyMMdd|Asia/Tokyo", "1d", "20240110", "20240110"},
      {"SIMPLE_DATE_FORMAT|yyyyMMdd|America/Los_Angeles", "7d", "20240110", "20240104"},
      {"SIMPLE_DATE_FORMAT|yyyy-MM-dd|Asia/Kolkata", "1h", "2024-01-10", "2024-01-10"},
      {"SIMPLE_DATE_FORMAT|yyyy-MM-dd HH|Asia/Tokyo", "1d", "2024-01-10 03", "2024-01-09 09"},
      {"SIMPLE_DATE_FORMAT|yyyy-MM", "7d", "2024-03", "2024-03"},
      {"1:DAYS:EPOCH", "5h", "19732", "19732"}};
  for (const auto& [format, period, before, after] : cases) {
    const auto table = Events(kPage, kClicks, "{}", fmt::format(R"("dataType": "STRING", "format": "{}")", format));
    const StringMap rounding{{"mergeType", "rollup"}, {"roundBucketTimePeriod", period}};
    const Rows once = Merged(table, {{"a", 1, before}}, rounding);
    EXPECT_EQ(once, (Rows{{"a", 1, after}})) << format;
    EXPECT_EQ(Merged(table, once, rounding), once) << format;
  }
}

TEST(Rollup, StoresNoHiddenColumnWhereNoTimeIsLost) {
  TestTable table(Events());
  const Segment input = table.Load({{"a", 1, kMonday}, {"a", 2, kMonday}});
  const Proposal proposal =
      Must(table.Merge({input}, {{"mergeType", "rollup"}, {"clicks.aggregationType", "lastWithTime"}}));
  EXPECT_EQ(table.Read(proposal.added), (Rows{{"a", 2, kMonday}}));
  EXPECT_THAT(table.StoredColumns(proposal.added.at(0)), ElementsAre("page", "clicks", "ts"));
}

TEST(Dedup, KeepsOneOfRowsThatAreEqualInEveryColumn) {
  EXPECT_EQ(Merged(Events(), {{"a", 2, kMonday}, {"a", 1, kMonday}, {"a", 2, kMonday}}, {{"mergeType", "dedup"}}),
            (Rows{{"a", 1, kMonday}, {"a", 2, kMonday}}));
}

TEST(Rounding, WritesTheTimeBackInItsOwnFormat) {
  const auto rounded = [](const char* time, const Value& value) {
    return Merged(Events(kPage, "", "{}", time), {{"a", value}}, {{"roundBucketTimePeriod", "1h"}}).at(0).at(1);
  };
  EXPECT_EQ(rounded(R"("dataType": "INT", "format": "1:SECONDS:EPOCH")", 1'705'280'461), Value(1'705'280'400));
  EXPECT_EQ(rounded(R"("dataType": "TIMESTAMP", "format": "TIMESTAMP")", kMonday * 1000 + 1), Value(kMonday * 1000));
  EXPECT_EQ(rounded(R"("dataType": "STRING", "format": "SIMPLE_DATE_FORMAT|yyyy-MM-dd HH:mm|Asia/Kolkata")",
                    "2024-01-15 10:15"),
            Value("2024-01-15 09:30"));
}

TEST(Outputs, AreCutByTheBucketOfTheRoundedTime) {
  TestTable table(Events());
  const Segment input = table.Load({{"a", 1, kTuesday + kHour}, {"a", 1, kMonday + 23 * kHour}});
  EXPECT_THAT(Must(table.Merge({input}, {})).added, SizeIs(2));
  EXPECT_THAT(Must(table.Merge({input}, {{"roundBucketTimePeriod", "7d"}})).added, SizeIs(1));
}

TEST(Outputs, AreCutByPartition) {
  TestTable table(
      Events(R"({"name": "user", "dataType": "INT"})", "", R"({"tableIndexConfig": {"segmentPartitionConfig":
      {"columnPartitionMap": {"user": {"functionName": "Modulo", "numPartitions": 4}}}}})"));
  const Proposal proposal = Must(table.Merge({table.Load({{7, kMonday}, {4, kMonday}, {3, kMonday}})}, {}));
  ASSERT_THAT(proposal.added, ElementsAre(Field(&Segment::partition, 0), Field(&Segment::partition, 3)));
  EXPECT_EQ(table.Read({proposal.added[1]}), (Rows{{7, kMonday}, {3, kMonday}}));
  EXPECT_EQ(proposal.added[1].partition_scheme, table.definition->config.PartitionScheme());
}

TEST(Outputs, AreFullSegmentsAndARemainder) {
  TestTable table(Events());
  const Segment input = table.Load(Rows(7, {"a", 1, kMonday}), 2);
  EXPECT_THAT(Must(table.Merge({input}, {{"maxNumRecordsPerSegment", "3"}})).added,
              ElementsAre(Field(&Segment::rows, 3), Field(&Segment::rows, 3), Field(&Segment::rows, 1)));
}

TEST(Outputs, RowsWithoutATimeHaveTheirOwnSegment) {
  TestTable table(Events());
  const Proposal proposal = Must(table.Merge({table.Load({{"a", 1, kMonday}, {"a", 2, nullptr}})}, DailyRollup()));
  ASSERT_THAT(proposal.added, SizeIs(2));
  EXPECT_EQ(proposal.added[0].time, std::nullopt);
  EXPECT_EQ(table.Read({proposal.added[0]}), (Rows{{"a", 2, nullptr}}));
}

TEST(Outputs, OfATableWithNoTimeColumnAreNotCut) {
  TestTable table(Events(kPage, kClicks, R"({"segmentsConfig": {"timeColumnName": null}})"));
  EXPECT_THAT(Must(table.Merge({table.Load({{"a", 1, kMonday}, {"a", 2, kTuesday}})}, {})).added,
              ElementsAre(Field(&Segment::time, std::nullopt)));
}

TEST(OlderSchema, GainsNewColumnsAndWiderTypes) {
  TestTable table(Events(kPage, R"({"name": "clicks", "dataType": "INT"})"));
  const Segment old = table.Load({{"a", 1, kMonday}});
  table.definition = Events(R"({"name": "page", "dataType": "STRING"}, {"name": "city", "dataType": "STRING"},
                               {"name": "os", "dataType": "STRING", "defaultNullValue": "other"})");
  const Segment recent = table.Load({{"a", nullptr, "other", 2, kMonday}});

  EXPECT_EQ(table.Read(Must(table.Merge({old, recent}, DailyRollup())).added),
            (Rows{{"a", nullptr, "other", 3, kMonday}}));
  EXPECT_TRUE(Must(table.Merge({old}, {})).changes_rows);
}

class Failure : public testing::Test {
 protected:
  // Each input fills an output, so some are written before a later one fails.
  Failure() {
    for (int i = 0; i < 8; ++i) inputs_.push_back(table_.Load({{"a", i, kMonday}}));
    table_.context.threads = 1;
    table_.store.after_write = [this] { return ++writes_ == 3 ? on_third_write_() : Status(); };
  }

  Result<Proposal> Merge() {
    const auto before = table_.store.files;
    Result<Proposal> proposal = table_.Merge(inputs_, {{"maxNumRecordsPerSegment", "1"}});
    EXPECT_GE(writes_, 3);
    EXPECT_EQ(table_.store.files, before);
    return proposal;
  }

  TestTable table_{Events()};
  std::vector<Segment> inputs_;
  int writes_ = 0;
  std::function<Status()> on_third_write_ = [] { return Status(); };
};

TEST_F(Failure, OfADamagedInputNamesItAndLeavesNoOutput) {
  table_.store.files.at("tables/events/loaded_7.parquet")[20] ^= 1;
  EXPECT_THAT(Merge(), FailsWith(Code::kCorrupt, "loaded_7.parquet"));
}

TEST_F(Failure, OfTheStoreLeavesNoOutput) {
  on_third_write_ = [] { return IoError("the disk is full"); };
  EXPECT_THAT(Merge(), FailsWith(Code::kIo, "the disk is full"));
}

TEST_F(Failure, ByCancellationLeavesNoOutput) {
  on_third_write_ = [this] {
    table_.cancelled = true;
    return Status();
  };
  EXPECT_THAT(Merge(), FailsWith(Code::kCancelled, ""));
  EXPECT_EQ(writes_, 3);
}

TEST(Progress, CountsTheRowsRead) {
  TestTable table(Events());
  std::vector<std::string> reports;
  table.context.report = [&](std::string_view stage, int64_t done, int64_t total) {
    reports.push_back(fmt::format("{} {}/{}", stage, done, total));
  };
  Must(table.Merge({table.Load({{"a", 1, kMonday}}), table.Load(Rows(2, {"a", 1, kMonday}))}, DailyRollup()));
  EXPECT_THAT(reports, ElementsAre("reading 1/3", "reading 3/3", "merging 1/1"));
}

TEST(EmptyInput, GivesNoOutput) {
  TestTable table(Events());
  EXPECT_THAT(Must(table.Merge({table.Load({})}, DailyRollup())).added, IsEmpty());
}

}  // namespace
}  // namespace tamp::test
