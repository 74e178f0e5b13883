#include "plugins/minor_compaction/generator.h"

#include "plugins/merge_rollup/plugin.h"
#include "plugins/minor_compaction/plugin.h"
#include "tests/unit/minor_compaction/stream_table.h"

namespace tamp::test {
namespace {

using namespace std::chrono_literals;
using namespace minor_compaction;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const TaskPlugin& Minor() {
  static const std::shared_ptr<const TaskPlugin> plugin = MakePlugin();
  return *plugin;
}

// Each subtask reads "first-last/count".
std::vector<std::string> Groups(const StreamTable& table) {
  std::vector<std::string> groups;
  for (const SubtaskSpec& spec : table.PlanOf(Minor()).subtasks) {
    groups.push_back(fmt::format("{}-{}/{}", spec.segments.front(), spec.segments.back(), spec.segments.size()));
  }
  return groups;
}

std::string Reason(const StreamTable& table, const std::string& segment) {
  const Plan plan = table.PlanOf(Minor());
  const auto skip = std::ranges::find(plan.skipped, segment, &Skip::segment);
  return skip == plan.skipped.end() ? "none" : skip->reason;
}

std::string HourlyMerges() {
  return TaskOf("MergeRollupTask", {{"day.bucketTimePeriod", "1d"},
                                    {"day.bufferTimePeriod", "9d"},
                                    {"hour.bucketTimePeriod", "1h"},
                                    {"hour.bufferTimePeriod", "2h"}});
}

constexpr const char* kNoStream = R"({"tableIndexConfig": null})";

TEST(MinorCompaction, IsOnForStreamTablesAndThoseThatListIt) {
  EXPECT_EQ(Minor().Due(StreamTable().state), Cadence::kContinuous);
  EXPECT_EQ(Minor().Due(StreamTable({kNoStream}).state), Cadence::kNever);
  EXPECT_EQ(Minor().Due(StreamTable({kNoStream, TaskOf(kTaskType, {})}).state), Cadence::kContinuous);

  StreamTable off({TaskOf(kTaskType, {{"enabled", "false"}})});
  off.LoadMany(8);
  EXPECT_EQ(Minor().Due(off.state), Cadence::kNever);
  EXPECT_THAT(Groups(off), IsEmpty());
  EXPECT_EQ(Reason(off, "s0"), kDisabled);
}

TEST(MinorCompaction, RefusesABadSettingByItsKey) {
  const StreamTable table;
  for (const auto& [key, value] : StringMap{
           {"enabled", "no"}, {"Enabled", "false"}, {"maxNumRecordsPerSegment", "0"}, {"outputSegmentMaxSize", "0"}}) {
    EXPECT_THAT(Minor().Validate(*table.state.definition, {{key, value}}), FailsWith(Code::kInvalid, key));
  }
  EXPECT_THAT(StreamTable({TaskOf(kTaskType, {{"fanIn", "2"}})}).PlanOf(Minor()).warnings,
              ElementsAre(HasSubstr("fanIn")));
}

TEST(MinorCompaction, WaitsForEightNeighboursOfOnePartition) {
  StreamTable table;
  for (int i = 0; i < 14; ++i) table.Load({.partition = i % 2});
  EXPECT_EQ(Reason(table, "s0"), kBelowThreshold);
  table.Load({.partition = 0});
  EXPECT_THAT(Groups(table), ElementsAre("s0-s14/8"));
}

TEST(MinorCompaction, DividesABacklogEvenly) {
  StreamTable table;
  table.LoadMany(65);
  EXPECT_THAT(Groups(table), ElementsAre("s0-s31/32", "s32-s64/33"));
}

TEST(MinorCompaction, DoesNotRewriteALargerSegmentForItsSmallNeighbours) {
  StreamTable table;
  table.LoadMany(7);
  table.Load({.rows = 100'000});
  table.LoadMany(8);
  EXPECT_THAT(Groups(table), ElementsAre("s0-s6/7", "s8-s15/8"));
}

TEST(MinorCompaction, KeepsAnOutputWithinItsRowsAndBytes) {
  for (const StringMap& block : {StringMap{{"maxNumRecordsPerSegment", "30"}}, {{"outputSegmentMaxSize", "1200"}}}) {
    StreamTable table({TaskOf(kTaskType, block)});
    table.LoadMany(5);
    table.Load({.rows = 16});
    table.LoadMany(2);
    EXPECT_THAT(Groups(table), ElementsAre("s0-s2/3", "s3-s4/2"));
    EXPECT_EQ(Reason(table, "s5"), kLargeEnough);
  }
}

TEST(MinorCompaction, NeverReachesOverASegmentThatStays) {
  const std::map<std::string, std::function<void(Segment&)>> causes{
      {kRewriteLimit, [](Segment& segment) { segment.minor_rewrites = 5; }},
      {kNamedUpload, [](Segment& segment) { segment.uploaded_as = "mine"; }},
      {kSpanTooLong, [](Segment& segment) { segment.time->start -= 25h; }},
      {kNearRetention, [](Segment& segment) { segment.time = {March(-20), March(-20)}; }},
      {kBelowThreshold, [](Segment& segment) { segment.partition_scheme = "another"; }},
  };
  for (const auto& [reason, cause] : causes) {
    StreamTable table({RetentionOf("10")});
    table.LoadMany(12);
    cause(table.state.segments.at("s3"));
    EXPECT_THAT(Groups(table), ElementsAre("s0-s2/3", "s4-s11/8")) << reason;
    EXPECT_EQ(Reason(table, "s3"), reason);
  }
}

TEST(MinorCompaction, LeavesClaimedSegmentsAndDoesNotReachOverThem) {
  StreamTable table;
  table.LoadMany(8);
  table.Schedule(Minor(), 1min);
  table.LoadMany(7);
  EXPECT_THAT(Groups(table), IsEmpty());
  EXPECT_EQ(Reason(table, "s7"), kClaimed);
  table.Load();
  EXPECT_THAT(Groups(table), ElementsAre("s8-s15/8"));
}

TEST(MinorCompaction, DoesNotCrossAGapThatHoldsAnotherSegmentsIds) {
  StreamTable table;
  table.LoadMany(9);
  Segment& around = table.state.segments.at("s0");
  around.first_row_id.reset();
  around.kept_ids = RowIds::Range(0, 5) | RowIds::Range(20, 5);
  table.state.segments.erase("s2");
  table.LoadMany(2);
  EXPECT_THAT(Groups(table), ElementsAre("s3-s10/8"));
}

TEST(MinorCompaction, RemovesWhollySupersededSegmentsAndReachesOverThem) {
  StreamTable table({kUpsert});
  table.LoadMany(8);
  table.Load({.supersedes = RowIds::Range(10, 15)});
  EXPECT_THAT(table.PlanOf(Minor()).spent, ElementsAre("s1"));
  EXPECT_THAT(Groups(table), ElementsAre("s0-s8/8"));
}

TEST(MinorCompaction, KeepsASegmentOfWinningDeletes) {
  StreamTable table({kUpsert});
  table.LoadMany(2);
  table.state.keys.partitions[0].deletes = RowIds::Range(0, 10);
  EXPECT_THAT(table.PlanOf(Minor()).spent, IsEmpty());
}

TEST(MinorCompaction, JoinsAtMostATenthOfTheRetention) {
  StreamTable table({RetentionOf("10")});
  for (int i = 0; i < 4; ++i, table.now += 12h) table.Load();
  EXPECT_THAT(Groups(table), ElementsAre("s0-s2/3"));
}

TEST(MinorCompaction, GoesByCreationTimeWhereRetentionDoesAndWarnsOfNoSegment) {
  StreamTable table({RetentionOf("10")});
  for (int i = 0; i < 4; ++i, table.now += 12h) table.state.segments.at(table.Load()).time.reset();
  EXPECT_THAT(Groups(table), IsEmpty());
  EXPECT_THAT(table.PlanOf(Minor()).warnings, IsEmpty());
  table.cluster.emplace(kCreationTimeFallbackKey, "true");
  EXPECT_THAT(Groups(table), ElementsAre("s0-s2/3"));
}

TEST(MinorCompaction, KeepsMergeBucketsApartAndLeavesThoseThatAreReady) {
  StreamTable table({HourlyMerges()});
  table.LoadMany(3);
  table.now += 1h;
  table.Load({.late = 1min});
  table.LoadMany(8);
  table.now = March(1, 3) - 1ms;
  EXPECT_THAT(Groups(table), ElementsAre("s0-s2/3", "s4-s11/8"));

  table.now = March(1, 3);
  EXPECT_THAT(Groups(table), ElementsAre("s4-s11/8"));
  EXPECT_EQ(Reason(table, "s0"), kReadyForMerge);
  EXPECT_EQ(Reason(table, "s3"), kReadyForMerge);

  table.Schedule(*merge_rollup::MakePlugin());
  table.Finish();
  EXPECT_EQ(Reason(table, "o0"), kAlreadyMerged);
}

TEST(MinorCompaction, JoinsBucketsOnlyInACrowd) {
  StreamTable table({TaskOf("MergeRollupTask", {{"a.bucketTimePeriod", "1h"}, {"a.bufferTimePeriod", "9d"}})});
  for (int i = 0; i < 31; ++i, table.now += 1h) table.Load();
  EXPECT_THAT(Groups(table), IsEmpty());
  table.Load();
  EXPECT_THAT(Groups(table), ElementsAre("s0-s31/32"));
}

TEST(MinorCompaction, TakesTimesThatAreOutOfRange) {
  StreamTable table({HourlyMerges(), RetentionOf("10")});
  table.LoadMany(9);
  table.state.segments.at("s0").time = {Instant::min(), Instant::max()};
  EXPECT_THAT(Groups(table), ElementsAre("s1-s8/8"));
}

TEST(MergeRollup, TakesABucketsStreamPartitionsTogether) {
  StreamTable table({HourlyMerges()});
  table.Load({.partition = 0});
  table.Load({.partition = 1});
  table.now += 3h;
  const Plan plan = table.PlanOf(*merge_rollup::MakePlugin());
  ASSERT_EQ(plan.subtasks.size(), 1);
  EXPECT_THAT(plan.subtasks[0].segments, ElementsAre("s0", "s1"));
}

}  // namespace
}  // namespace tamp::test
