#include <random>

#include "tests/unit/planning/fixture.h"

namespace tamp::test {
namespace {

constexpr const char* kTwoPartitions =
    R"({"tableIndexConfig": {"segmentPartitionConfig": {"columnPartitionMap":
         {"page": {"functionName": "Murmur", "numPartitions": 2}}}}})";

void Place(Segment& segment, int32_t partition) {
  segment.partition = partition;
  segment.partition_scheme = ClicksConfig({}, kTwoPartitions).PartitionScheme();
}

TEST_F(MergePlanTest, ColdStartTakesOneBucketAtATime) {
  Add("a", March(3, 1), March(3, 5));
  Add("b", March(3, 6), March(3, 23, 59));
  Add("c", 4);
  EXPECT_EQ(Generate(), Subtasks{"a,b"});
  EXPECT_EQ(Watermark(), FromEpochMs(1'772'496'000'000));
  EXPECT_EQ(Reason("c"), "LATER_RUN");

  Queue();
  EXPECT_EQ(Generate(), Subtasks{});
  EXPECT_EQ(Reason("a"), "CLAIMED");
  EXPECT_EQ(Reason("c"), "LEVEL_BUSY");

  FailQueued();
  EXPECT_EQ(Generate(), Subtasks{"a,b"});
  Complete();
  EXPECT_EQ(Generate(), Subtasks{"c"});
  EXPECT_EQ(Watermark(), March(4));
  Complete();
  EXPECT_EQ(Generate(), Subtasks{});
  EXPECT_EQ(Reason("c@1"), "ALREADY_MERGED");
}

TEST_F(MergePlanTest, BucketIsReadyTheMomentItsBufferHasPassed) {
  Add("s", 7);
  now = March(10) - Millis(1);
  EXPECT_EQ(Generate(), Subtasks{});
  EXPECT_EQ(Reason("s"), "WITHIN_BUFFER");
  now = March(10);
  EXPECT_EQ(Generate(), Subtasks{"s"});
  EXPECT_EQ(Watermark(), March(7));
}

TEST_F(MergePlanTest, ParallelBuckets) {
  Add("m", 1).merge_level = "DAY";
  Add("a", 2);
  Add("b", 5);
  Add("c", 7);
  Add("d", 8);
  task["day.maxNumParallelBuckets"] = "5";
  EXPECT_EQ(Generate(), (Subtasks{"a", "b", "c"}));
  EXPECT_EQ(Watermark(), March(2));
  EXPECT_EQ(Reason("d"), "WITHIN_BUFFER");
  task["day.maxNumParallelBuckets"] = "2";
  EXPECT_EQ(Generate(), (Subtasks{"a", "b"}));
}

TEST_F(MergePlanTest, SpillOverEndsTheWalk) {
  task["day.maxNumParallelBuckets"] = "3";
  Add("a", 2);
  Add("b", March(3, 20), March(4, 2));
  Add("c", March(4, 5), March(4, 6));
  Add("d", 5);
  EXPECT_EQ(Generate(), (Subtasks{"a", "b"}));
  EXPECT_EQ(Watermark(), March(2));
  Complete();
  EXPECT_EQ(Generate(), (Subtasks{"b@2,c", "d"}));
  EXPECT_EQ(Watermark(), March(4));
}

TEST_F(MergePlanTest, SpillOfAnUnselectedBucketDoesNotEndTheWalk) {
  Add("m", March(2, 20), March(3, 2)).merge_level = "day";
  Add("a", 5);
  EXPECT_EQ(Generate(), Subtasks{"a"});
}

TEST_F(MergePlanTest, SubtaskClosesOnceItReachesItsRowLimit) {
  task["day.maxNumRecordsPerTask"] = "1000";
  int hour = 0;
  for (const int rows : {400, 500, 300, 1200, 50}) {
    ++hour;
    Add(std::to_string(rows), March(3, hour), March(3, hour)).rows = rows;
  }
  EXPECT_EQ(Generate(), (Subtasks{"400,500,300", "1200", "50"}));
}

TEST_F(MergePlanTest, PartitionsAreMergedApart) {
  patch = kTwoPartitions;
  Place(Add("p", 3), 0);
  Place(Add("q", 3), 0);
  Place(Add("r", 3), 1);
  Segment& under_other_scheme = Add("x", 3);
  under_other_scheme.partition = 0;
  under_other_scheme.partition_scheme = "other";
  Add("y", 3);
  EXPECT_EQ(Generate(), (Subtasks{"p,q", "r", "x,y"}));
}

class TwoLevelTest : public MergePlanTest {
 protected:
  TwoLevelTest() {
    task = {{"hour.bucketTimePeriod", "1h"},
            {"hour.bufferTimePeriod", "1h"},
            {"day.bucketTimePeriod", "1d"},
            {"day.bufferTimePeriod", "1d"}};
    Add("h1", March(5, 8, 10), March(5, 8, 50)).merge_level = "hour";
    Add("h2", March(5, 23, 5), March(5, 23, 40)).merge_level = "hour";
  }
};

TEST_F(TwoLevelTest, LongerLevelWaitsForNoWatermark) {
  EXPECT_EQ(Generate(), Subtasks{"h1,h2"});
  Add("n", March(6, 0, 15), March(6, 0, 20));
  EXPECT_EQ(Generate(), (Subtasks{"n", "h1,h2"}));
  EXPECT_EQ(Watermark("hour"), March(6));
  EXPECT_EQ(Watermark("day"), March(5));
}

TEST_F(TwoLevelTest, LateRowsClimbEachLevel) {
  Generate();
  Complete();
  Add("late", March(5, 8, 20), March(5, 8, 30));
  Add("h3", March(5, 12), March(5, 12)).merge_level = "hour";
  EXPECT_EQ(Generate(), Subtasks{"late"});
  EXPECT_EQ(Reason("h3"), "AWAITING_SHORTER_LEVEL");
  Complete();
  EXPECT_EQ(Generate(), Subtasks{"h1+h2@1,late@1,h3"});
}

TEST_F(MergePlanTest, LateDataIsMergedInBothModes) {
  table.plugin_state[merge_rollup::kTaskType]["watermarkMs_day"] = std::to_string(EpochMs(March(6)));
  Add("late", 2);
  Add("m", March(6, 3), March(6, 9)).merge_level = "day";
  EXPECT_EQ(Generate(), Subtasks{"late"});
  task["mode"] = "processAll";
  EXPECT_EQ(Generate(), Subtasks{"late"});
}

TEST_F(MergePlanTest, WatermarkMovesBackToLateWork) {
  Add("late", 2);
  Add("m", March(6, 3), March(6, 9)).merge_level = "day";
  Add("z", March(5, 22), March(6, 1));
  EXPECT_EQ(Generate(), Subtasks{"late"});
  EXPECT_EQ(Watermark(), March(2));
  Complete();
  EXPECT_EQ(Generate(), Subtasks{"z"});
  EXPECT_EQ(Watermark(), March(5));
}

TEST_F(MergePlanTest, RollupThatSpillsIntoAFinishedBucketTakesItAlong) {
  task["day.mergeType"] = "rollup";
  Add("m", March(6, 3), March(6, 9)).merge_level = "day";
  Add("beyond", 7).merge_level = "day";
  Add("z", March(5, 22), March(6, 1));
  EXPECT_EQ(Generate(), Subtasks{"z,m"});
  EXPECT_EQ(Watermark(), March(5));
}

TEST_F(MergePlanTest, RealtimeTableSparesNoSegment) {
  patch = std::string(kTwoPartitions).replace(0, 1, R"({"tableType": "REALTIME",)");
  for (const char* name : {"p0s0", "p0s1", "p0s2"}) Place(Add(name, 3), 0);
  Place(Add("p1s0", 3), 1);
  EXPECT_EQ(Generate(), (Subtasks{"p0s0,p0s1,p0s2", "p1s0"}));
}

TEST_F(MergePlanTest, RefreshTableIsLeftAlone) {
  patch = R"({"segmentsConfig": {"segmentPushType": "refresh"}})";
  Add("a", 3);
  EXPECT_EQ(Generate(), Subtasks{});
  EXPECT_EQ(Reason("a"), "NOT_APPLICABLE");
}

TEST_F(MergePlanTest, SegmentsWithNoTimeShareOneBucket) {
  Add("a", 3).time.reset();
  Add("b", 9).time.reset();
  EXPECT_EQ(Generate(), Subtasks{"a,b"});
}

TEST_F(MergePlanTest, RepeatedRunsLeaveOneRolledUpSegmentForEachDay) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    std::mt19937 random(seed);
    const auto below = [&](unsigned limit) { return static_cast<int>(random() % limit); };
    table.segments.clear();
    task = {{"day.bucketTimePeriod", "1d"},
            {"day.mergeType", "rollup"},
            {"day.maxNumParallelBuckets", std::to_string(1 + below(4))}};
    if (seed % 2 == 1) task["half.bucketTimePeriod"] = "12h";
    for (int wave = 0; wave < 3; ++wave) {
      for (int i = below(4); i >= 0; --i) {
        const Instant start = March(1 + below(5), below(24));
        Add(fmt::format("s{}{}", wave, i), start, start + std::chrono::hours(below(50)));
      }
      for (int runs = 0; !Generate().empty(); ++runs) {
        ASSERT_LT(runs, 60);
        Complete();
      }
      std::set<Instant> days;
      for (const auto& [name, segment] : table.segments) {
        EXPECT_EQ(segment.merge_level, "day");
        EXPECT_TRUE(days.insert(FloorTo(segment.time->start, std::chrono::days(1))).second);
      }
    }
  }
}

TEST(MergeConfigTest, BadSettingsNameTheirKey) {
  const std::vector<std::pair<std::string, std::string>> cases = {{"day.bucketTimePeriod", "1w"},
                                                                  {"day.bucketTimePeriod", "0d"},
                                                                  {"day.bufferTimePeriod", "-1h"},
                                                                  {"day.mergeType", "squash"},
                                                                  {"day.roundBucketTimePeriod", "soon"},
                                                                  {"day.maxNumRecordsPerTask", "many"},
                                                                  {"day.maxNumParallelBuckets", "0"},
                                                                  {"day.eraseDimensionValues", "nope"},
                                                                  {"day.eraseDimensionValues", "ts"},
                                                                  {"nope.aggregationType", "sum"},
                                                                  {"n.aggregationType", "distinctCountHLL"},
                                                                  {"page.aggregationType", "lastWithTime"},
                                                                  {"bucketTimePeriod", "1d"},
                                                                  {"day.mergetype", "rollup"},
                                                                  {"mode", "eager"},
                                                                  {"n.aggregationtype", "max"},
                                                                  {"Schedule", "* * * * *"},
                                                                  {"day.aggregationFunctionParameters.n.lgK", "12"}};
  for (const auto& [key, value] : cases) {
    StringMap task{{"day.bucketTimePeriod", "1d"}};
    task[key] = value;
    EXPECT_THAT(merge_rollup::ParseLevels(*ClicksTable(task), task), FailsWith(Code::kInvalid, key)) << value;
  }
  const StringMap no_bucket{{"week.mergeType", "rollup"}};
  EXPECT_THAT(merge_rollup::ParseLevels(*ClicksTable({}), no_bucket),
              FailsWith(Code::kInvalid, "week.bucketTimePeriod"));
}

TEST_F(MergePlanTest, LikelyMistakesAreWarnedOf) {
  patch = RetentionOf("7");
  task.insert({{"day.bufferPeriod", "30d"},
               {"day.roundBucketTimePeriod", "30d"},
               {"push.mode", "TAR"},
               {"day.mergeType", "rollup"},
               {"week.mergeType", "dedup"},
               {"week.bucketTimePeriod", "7d"}});
  Generate();
  EXPECT_THAT(plan.warnings, testing::ElementsAre(testing::HasSubstr("day.bufferPeriod"), testing::HasSubstr("dedups"),
                                                  testing::HasSubstr("expire new rows")));
}

TEST_F(MergePlanTest, ArrearsAreTheReadyBucketsThatALevelHasNotMerged) {
  task.insert({{"pair.bucketTimePeriod", "2d"}, {"pair.bufferTimePeriod", "2d"}});
  const auto arrears = [&] {
    table.definition = ClicksTable(task, patch);
    std::vector<std::string> levels;
    for (const Arrears& each : merge_rollup::ArrearsOf({table, task, {}, cluster, now}))
      levels.push_back(fmt::format("{}: {} over {}", each.level, each.buckets, each.delay_buckets));
    return Join(levels, ", ");
  };
  Add("young", 9);
  EXPECT_EQ(arrears(), "day: 0 over 0, pair: 0 over 0");
  Add("done", 7).merge_level = "pair";
  Add("half", 2).merge_level = "day";
  Add("a", 4);
  Add("b", 4);
  EXPECT_EQ(arrears(), "day: 1 over 4, pair: 2 over 3");
  patch = RetentionOf("5");
  EXPECT_EQ(arrears(), "day: 0 over 0, pair: 0 over 0");
}

TEST_F(MergePlanTest, ALateRowIsNoDelayUntilItHasBeenLeft) {
  table.definition = ClicksTable(task, patch);
  const auto delay = [&] { return merge_rollup::ArrearsOf({table, task, {}, cluster, now}).front().delay_buckets; };
  Add("done", 7).merge_level = "day";
  Add("late", 1).created = now;
  EXPECT_EQ(delay(), 1);
  now += std::chrono::days(3);
  EXPECT_EQ(delay(), 4);
  now += std::chrono::days(30);
  EXPECT_EQ(delay(), 7);
}

}  // namespace
}  // namespace tamp::test
