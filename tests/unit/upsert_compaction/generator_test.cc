#include "plugins/upsert_compaction/generator.h"

#include <list>
#include <random>

#include "plugins/upsert_compaction/config.h"
#include "tests/support/tables.h"
#include "tests/unit/upsert_compaction/tables.h"

namespace tamp::test {
namespace {

using namespace upsert_compaction;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr const char* kEightDays = R"("segmentsConfig": {"retentionTimeUnit": "DAYS", "retentionTimeValue": "8"})";

// An upsert table at noon on 10 March.
class UpsertPlan : public testing::Test {
 protected:
  // Gives it the partition's next ids. It ended on 1 March, and each row takes 10 bytes.
  Segment& Add(const std::string& name, int64_t valid, int64_t invalid, int32_t partition = 0) {
    Segment& segment = table_.segments[name] = SegmentOf(name, March(1), March(1), valid + invalid);
    segment.bytes = 10 * segment.rows;
    segment.partition = partition;
    segment.first_row_id = next_id_[partition];
    table_.keys.partitions[partition].superseded |= RowIds::Range(next_id_[partition] + valid, invalid);
    next_id_[partition] += segment.rows;
    return segment;
  }

  void MakeDeletes(const Segment& segment, int64_t count) {
    table_.keys.partitions[0].deletes |= segment.ids().ByRank(0, count);
  }

  void Claim(const std::string& segment, const char* task_type) {
    unfinished_.push_back({"Task_0", task_type, &specs_.emplace_back(SubtaskSpec{.segments = {segment}})});
  }

  // Each subtask reads "a,b".
  std::vector<std::string> Generate(Result<Plan> (*generator)(const PlanInput&)) {
    plan_ = Must(generator({table_, task_, unfinished_, {}, March(10, 12)}));
    std::vector<std::string> subtasks;
    std::vector<std::string> accounted = plan_.spent;
    for (const Skip& skip : plan_.skipped) accounted.push_back(skip.segment);
    for (const SubtaskSpec& spec : plan_.subtasks) {
      subtasks.push_back(Join(spec.segments, ","));
      accounted.insert(accounted.end(), spec.segments.begin(), spec.segments.end());
    }
    std::vector<std::string> all;
    for (const auto& [name, segment] : table_.segments) all.push_back(name);
    std::ranges::sort(accounted);
    EXPECT_EQ(accounted, all) << "each segment is planned, spent or skipped, once";
    return subtasks;
  }
  std::vector<std::string> Compactions() { return Generate(PlanCompactions); }
  std::vector<std::string> Merges() { return Generate(PlanMerges); }

  // Does to the metadata what the commits of the plan would.
  void Complete() {
    for (const std::string& name : plan_.spent) table_.segments.erase(name);
    for (const SubtaskSpec& spec : plan_.subtasks) {
      Segment output = table_.segments.at(spec.segments.front());
      RowIds kept;
      for (const std::string& name : spec.segments) kept |= table_.segments.extract(name).mapped().ids();
      kept -= table_.keys.Of(output).superseded;
      output.first_row_id.reset();
      for (const int64_t most = Must(FromSubtaskConfigs(spec.configs)).max_rows_per_segment; !kept.empty();) {
        output.name = fmt::format("out{}", outputs_++);
        output.kept_ids = kept.ByRank(0, most);
        output.rows = output.kept_ids.size();
        kept -= output.kept_ids;
        table_.segments[output.name] = output;
      }
    }
  }

  std::string Reason(const std::string& segment) const {
    const auto skip = std::ranges::find(plan_.skipped, segment, &Skip::segment);
    return skip == plan_.skipped.end() ? "none" : skip->reason;
  }

  TableState table_{.definition = Orders()};
  StringMap task_;
  Plan plan_;

 private:
  std::map<int32_t, int64_t> next_id_;
  std::list<SubtaskSpec> specs_;
  std::vector<UnfinishedSubtask> unfinished_;
  int outputs_ = 0;
};

TEST_F(UpsertPlan, CompactionNeedsBothThresholdsAndTakesTheMostInvalidRowsFirst) {
  task_ = {{"invalidRecordsThresholdPercent", "25"},
           {"invalidRecordsThresholdCount", "100"},
           {"bufferTimePeriod", "1d"},
           {"tableMaxNumTasks", "2"}};
  Add("A", 750, 250);
  Add("B", 110, 90);
  Add("C", 7600, 2400);
  Add("D", 0, 600);
  Add("E", 100, 700);
  Add("F", 280, 120);
  Add("G", 0, 500).time->end = March(10, 10);
  EXPECT_THAT(Compactions(), ElementsAre("E", "A"));
  EXPECT_THAT(plan_.spent, ElementsAre("D"));
  EXPECT_EQ(Reason("B"), kBelowThreshold);
  EXPECT_EQ(Reason("C"), kBelowThreshold);
  EXPECT_EQ(Reason("F"), kLaterRun);
  EXPECT_EQ(Reason("G"), kWithinBuffer);

  Complete();
  EXPECT_THAT(Compactions(), ElementsAre("F"));
  Complete();
  EXPECT_THAT(Compactions(), IsEmpty());
}

TEST_F(UpsertPlan, AShareThatIsExactlyTheThresholdMeetsIt) {
  Add("a", 710, 290);
  Add("b", 989, 11);
  task_ = {{"invalidRecordsThresholdPercent", "29"}};
  EXPECT_THAT(Compactions(), ElementsAre("a"));
  task_ = {{"invalidRecordsThresholdPercent", "1.1"}};
  EXPECT_THAT(Compactions(), ElementsAre("a", "b"));
}

TEST_F(UpsertPlan, WinningDeletesAreValidUnlessTheTypeDropsThem) {
  task_ = {{"invalidRecordsThresholdCount", "1"}};
  MakeDeletes(Add("some", 10, 0), 3);
  MakeDeletes(Add("all", 10, 0), 10);
  EXPECT_THAT(Compactions(), IsEmpty());
  EXPECT_THAT(plan_.spent, IsEmpty());

  task_["validDocIdsType"] = "Snapshot_With_Delete";
  EXPECT_THAT(Compactions(), ElementsAre("some"));
  EXPECT_THAT(plan_.spent, ElementsAre("all"));
  EXPECT_TRUE(Must(FromSubtaskConfigs(plan_.subtasks[0].configs)).drops_deletes);

  EXPECT_THAT(Merges(), ElementsAre("some,all"));
  EXPECT_FALSE(Must(FromSubtaskConfigs(plan_.subtasks[0].configs)).drops_deletes);
}

TEST_F(UpsertPlan, TheBufferGoesByTheEndTimeOrElseTheCreationTime) {
  task_ = {{"invalidRecordsThresholdCount", "1"}, {"bufferTimePeriod", "1d"}};
  Add("just", 1, 1).time->end = March(9, 12);
  Add("not quite", 1, 1).time->end = March(9, 12) + Millis(1);
  Add("far ahead", 1, 1).time->end = Instant::max();
  Add("old", 1, 1).time.reset();
  Segment& young = Add("young", 1, 1);
  young.time.reset();
  young.created = March(10);
  EXPECT_THAT(Compactions(), ElementsAre("just", "old"));
  for (const char* name : {"not quite", "far ahead", "young"}) EXPECT_EQ(Reason(name), kWithinBuffer);
}

TEST_F(UpsertPlan, ATypeWaitsForItsOwnSubtasksButOnlyAvoidsThoseOfOthers) {
  task_ = {{"invalidRecordsThresholdCount", "1"}};
  Add("claimed", 0, 5);
  Add("free", 5, 5);
  Add("spent", 0, 5);
  Claim("claimed", kMergeTaskType);
  EXPECT_THAT(Compactions(), ElementsAre("free"));
  EXPECT_THAT(plan_.spent, ElementsAre("spent"));
  EXPECT_EQ(Reason("claimed"), kClaimed);

  EXPECT_THAT(Merges(), IsEmpty());
  EXPECT_EQ(Reason("free"), kTableBusy);
  EXPECT_EQ(Reason("spent"), kTableBusy);
}

TEST_F(UpsertPlan, MergeGroupsGreedilyAndEmitsTheGroupWithTheMostInvalidRows) {
  task_ = {{"maxNumRecordsPerSegment", "1000"}, {"maxNumSegmentsPerTask", "3"}};
  Add("s1", 600, 10);
  Add("s2", 400, 20);
  Add("s3", 100, 300);
  Add("s4", 0, 500);
  Add("s5", 200, 100);
  Add("s6", 300, 50);
  Add("s7", 50, 900);
  EXPECT_THAT(Merges(), ElementsAre("s3,s5,s6"));
  EXPECT_THAT(plan_.spent, ElementsAre("s4"));
  EXPECT_EQ(Reason("s1"), kLaterRun);
  EXPECT_EQ(Reason("s2"), kLaterRun);
  EXPECT_EQ(Reason("s7"), kBelowThreshold);
  Complete();
  EXPECT_EQ(table_.segments.at("out0").rows, 600);
}

TEST_F(UpsertPlan, AGroupStaysBelowItsLimitsOfRowsAndSize) {
  for (const char* name : {"z", "y", "x"}) Add(name, 50, 50);
  task_ = {{"maxNumRecordsPerTask", "300"}};
  EXPECT_THAT(Merges(), ElementsAre("z,y"));
  task_ = {{"outputSegmentMaxSize", "1500"}};
  EXPECT_THAT(Merges(), ElementsAre("z,y"));
  task_ = {{"maxNumRecordsPerTask", "301"}, {"outputSegmentMaxSize", "1501"}};
  EXPECT_THAT(Merges(), ElementsAre("z,y,x"));
}

TEST_F(UpsertPlan, ASegmentThatIsPassedOverEndsTheGroup) {
  table_.definition = Orders(kEightDays);
  task_ = {{"retentionExpiryBufferPeriod", "1d"}};
  for (const char* name : {"a", "young", "b", "claimed", "c", "expiring", "d", "e"}) {
    Add(name, 1, 1).time->end = March(5);
  }
  table_.segments.at("young").time->end = March(10);
  table_.segments.at("expiring").time->end = March(3);
  Claim("claimed", kCompactionTaskType);
  EXPECT_THAT(Merges(), ElementsAre("d,e"));
  EXPECT_EQ(Reason("young"), kWithinBuffer);
  EXPECT_EQ(Reason("claimed"), kClaimed);
  EXPECT_EQ(Reason("expiring"), kNearRetention);

  task_.clear();
  EXPECT_THAT(Merges(), ElementsAre("c,expiring,d,e"));
}

TEST_F(UpsertPlan, CompactionHasNoRetentionFilter) {
  table_.definition = Orders(kEightDays);
  task_ = {{"invalidRecordsThresholdCount", "1"}};
  Add("expired", 1, 1);
  EXPECT_THAT(Compactions(), ElementsAre("expired"));
}

TEST_F(UpsertPlan, PartitionsNeverMixAndTheOneThatGainsMostGoesFirst) {
  for (const int32_t partition : {0, 1, 2}) {
    for (const char* name : {"a", "b"}) Add(fmt::format("{}{}", name, partition), 5, partition % 2, partition);
  }
  Add("c2", 5, 0, 2);
  EXPECT_THAT(Merges(), ElementsAre("a1,b1"));
  EXPECT_EQ(Reason("a0"), kLaterRun);
  task_ = {{"tableMaxNumTasks", "0"}};
  EXPECT_THAT(Merges(), ElementsAre("a1,b1", "a2,b2,c2", "a0,b0"));
}

TEST_F(UpsertPlan, ALoneSegmentIsRewrittenOnlyWhileItHasInvalidRows) {
  task_ = {{"minNumSegmentsPerTask", "1"}};
  Add("lone", 5, 1);
  EXPECT_THAT(Merges(), ElementsAre("lone"));
  Complete();
  EXPECT_THAT(Merges(), IsEmpty());
  EXPECT_EQ(Reason("out0"), kBelowThreshold);
}

TEST_F(UpsertPlan, MergesConvergeAndKeepIntervalsOfIdsApart) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    std::mt19937 random(seed);
    const auto below = [&](int bound) { return static_cast<int>(random() % bound); };
    task_ = {{"minNumSegmentsPerTask", std::to_string(1 + below(3))},
             {"maxNumSegmentsPerTask", std::to_string(3 + below(3))},
             {"maxNumRecordsPerSegment", std::to_string(1 + below(40))}};
    table_.segments.clear();
    for (int i = 0; i < 25; ++i) {
      const int valid = below(3) * below(10);
      Segment& segment = Add(std::to_string(random()), valid, valid == 0 ? 1 : below(3));
      if (below(8) == 0) segment.time->end = March(10);
    }
    for (int runs = 0; !Merges().empty() || !plan_.spent.empty(); Complete()) ASSERT_LT(++runs, 100);
    std::map<int64_t, int64_t> intervals;
    for (const auto& [name, segment] : table_.segments) intervals[segment.ids().front()] = segment.ids().back();
    int64_t previous = -1;
    for (const auto& [first, last] : intervals) EXPECT_GT(first, std::exchange(previous, last));
  }
}

}  // namespace
}  // namespace tamp::test
