#include "common/model/moved_rows.h"
#include "plugins/merge_rollup/offline/generator.h"
#include "tests/support/results.h"
#include "tests/support/tables.h"

namespace tamp::test {
namespace {

using merge_rollup::PlanMove;

constexpr const char* kMove = "RealtimeToOfflineSegmentsTask";

// With the default settings, at noon on 10 March.
class MovePlanTest : public testing::Test {
 protected:
  MovePlanTest() {
    Define("");
    Must(Apply(target, {.operation = Operation::kDefine, .definition = ClicksTable({})}));
  }

  void Define(const std::string& segments_config) {
    const std::string patch = R"({"tableType": "REALTIME", "task": null, "segmentsConfig": {)" + segments_config + "}}";
    Must(Apply(source, {.operation = Operation::kDefine, .definition = ClicksTable({}, patch)}));
  }

  void Load(const std::string& name, Instant start, Instant end) {
    Commit commit{.operation = Operation::kLoad, .added = {SegmentOf(name, start, end)}};
    commit.added.front().created = now;
    AssignRowIds(source, commit);
    Must(Apply(source, commit));
  }

  // The first `rows` of a segment reach the target.
  Status Move(const std::string& name, int64_t rows, const StringMap& state = {}) {
    const Segment& segment = source.segments.at(name);
    return Apply(target, {.operation = Operation::kLoad,
                          .task_type = kMove,
                          .plugin_state = state,
                          .moved = {{IdSpaceName(source, segment), segment.ids().ByRank(0, rows)}}});
  }

  void SetWatermark(Instant time) { target.plugin_state[kMove]["watermarkMs"] = std::to_string(EpochMs(time)); }

  // Its segments and its window's days, or else the last reason for there being none.
  std::string Planned() {
    const Plan plan = Must(PlanMove(
        {.table = source, .task_config = {}, .unfinished = unfinished, .cluster = {}, .now = now, .target = &target}));
    if (plan.subtasks.empty()) return plan.skipped.back().reason;
    const SubtaskSpec& spec = plan.subtasks.front();
    EXPECT_EQ(plan.subtasks.size(), 1);
    EXPECT_EQ(plan.skipped.size() + spec.segments.size(), source.segments.size());
    EXPECT_TRUE(spec.plugin_state.empty()) << "the watermark moves only on success";
    planned_watermark = FromEpochMs(std::stoll(spec.configs.at("watermarkMs")));
    const auto day = [&](const char* key) {
      return (FromEpochMs(std::stoll(spec.configs.at(key))) - March(0)) / std::chrono::days(1);
    };
    return fmt::format("{} {}-{}", Join(spec.segments, ","), day("windowStartMs"), day("windowEndMs"));
  }

  Instant now = March(10, 12);
  Instant planned_watermark;
  TableState source{.root = "source"};
  TableState target{.root = "target"};
  std::vector<UnfinishedSubtask> unfinished;
};

TEST_F(MovePlanTest, EmptyWindowsArePassedOverAndOneThatMayGetMoreRowsWaits) {
  SetWatermark(March(2));
  Load("r0", March(4, 6), March(4, 20));
  Load("r1", March(4, 20), March(5, 3));
  EXPECT_EQ(Planned(), "r0,r1 4-5");

  Must(Move("r0", 10));
  Must(Move("r1", 4, {{"remainders", fmt::format("r1.parquet={}", EpochMs(March(5)))}}));
  SetWatermark(March(5));
  EXPECT_EQ(Planned(), "AWAITING_ROWS");

  now += std::chrono::days(2);
  EXPECT_EQ(Planned(), "r1 5-6") << "the partition has gone quiet";
}

TEST_F(MovePlanTest, RowsThatWouldSoonExpireDoNotWaitForMore) {
  Load("r", March(4, 6), March(4, 20));
  EXPECT_EQ(Planned(), "AWAITING_ROWS");
  Define(R"("retentionTimeUnit": "DAYS", "retentionTimeValue": "6")");
  EXPECT_EQ(Planned(), "r 4-5");
}

TEST_F(MovePlanTest, LateRowsGoWithTheNextWindowOrAlone) {
  SetWatermark(March(6));
  Load("young", March(8), March(9));
  Load("late", March(2), March(3));
  EXPECT_EQ(Planned(), "late 2-6");
  Load("next", March(6), March(7, 1));
  EXPECT_EQ(Planned(), "late,next 2-7");
}

TEST_F(MovePlanTest, AWindowWaitsForARunningClaimButNotForAParkedOne) {
  Load("a", March(4), March(4, 1));
  Load("b", March(4), March(9));
  const SubtaskSpec claim{.segments = {"a"}};
  unfinished = {{"Task_0", "MinorCompactionTask", &claim}};
  EXPECT_EQ(Planned(), "CLAIMED");
  unfinished = {{"Task_0", kMove, &claim}};
  EXPECT_EQ(Planned(), "TABLE_BUSY");
  unfinished.front().parked = true;
  EXPECT_EQ(Planned(), "b 4-5");
  EXPECT_EQ(planned_watermark, March(4));
}

TEST_F(MovePlanTest, MovedRowsAreRefusedASecondTimeAndAreKnownAfterEachUndeletion) {
  Load("a", March(4), March(9));
  Must(Move("a", 3));
  EXPECT_THAT(Move("a", 4), FailsWith(Code::kConflict, "moved already"));

  for (const int64_t first_id : {10, 20}) {
    Must(Apply(source, {.operation = Operation::kDelete, .removed = {"a"}}));
    Must(Apply(source, {.operation = Operation::kUndelete, .undeleted = {"a"}}));
    EXPECT_EQ(MovedRowsOf(source, source.segments.at("a"), target), RowIds::Range(first_id, 3));
  }
}

}  // namespace
}  // namespace tamp::test
