#include "common/catalog/layout.h"
#include "tests/cluster/fixture.h"

namespace tamp::test {
namespace {

using controller::TaskState;
using std::chrono::days;
using std::chrono::hours;
using testing::IsEmpty;

class LifecycleTest : public ClusterTest {
 protected:
  void RunRetention() {
    leader().retention.Run(leader().tables.Roots());
    Settle();
  }
  void OutwaitMinimumGrace() { simulation.RunFor(std::chrono::seconds(30)); }
  std::string FileOf(const std::string& segment) {
    return layout::Child(table().root, table().segments.at(segment).file);
  }
  std::vector<std::string> Children(const std::string& path) {
    return Must(simulation.metastore().Connect({})->List(path, nullptr));
  }
};

TEST_F(LifecycleTest, LateRowsAreRolledIntoTheirDay) {
  Load({{March(1, 3), "x", 10}});
  Load({{March(5, 3), "x", 1}});
  MergeAll();
  Load({{March(1, 8), "x", 4}});
  MergeAll();
  EXPECT_EQ(StoredRows(), (Rows{{March(1), "x", 14}, {March(5), "x", 1}}));
}

TEST_F(LifecycleTest, SumPastTheLargestLongBecomesTwoRows) {
  Load({{March(1, 3), "x", INT64_MAX}});
  Load({{March(1, 4), "x", 1}});
  MergeAll();
  EXPECT_EQ(StoredRows(), (Rows{{March(1), "x", 1}, {March(1), "x", INT64_MAX}}));
}

TEST_F(LifecycleTest, SegmentDeletedDuringItsMergeNeverReturns) {
  const std::string doomed = Load({{March(1), "a", 1}});
  Load({{March(1), "b", 2}});
  const std::string task = FreezeDuringMerge(minions.front());
  Must(leader().admin.DeleteSegments(table(), {doomed}, std::nullopt));
  minions.front().frozen = false;
  EXPECT_EQ(Finish(task), TaskState::kCompleted);
  EXPECT_EQ(SubtaskOf(task).state, SubtaskState::kDropped);
  MergeAll();
  EXPECT_EQ(StoredRows(), (Rows{{March(1), "b", 2}}));
}

TEST_F(LifecycleTest, RetentionWaitsForARunningSubtask) {
  const std::string claimed = Load({{March(1), "a", 1}});
  Load({{March(2), "b", 2}});
  const std::string task = FreezeDuringMerge(minions.front());
  Configure({}, RetentionOf("3"));
  RunRetention();
  EXPECT_EQ(StoredRows(), (Rows{{March(1), "a", 1}}));
  EXPECT_TRUE(table().segments.contains(claimed));

  minions.front().frozen = false;
  EXPECT_EQ(Finish(task), TaskState::kCompleted);
  EXPECT_EQ(SubtaskOf(task).state, SubtaskState::kCompleted);
  EXPECT_THAT(StoredRows(), IsEmpty());
}

TEST_F(LifecycleTest, RetentionDropsAQueuedSubtaskAndTheRestIsPlannedAgain) {
  Load({{March(3, 1), "old", 1}});
  Load({{March(3, 23), "kept", 2}});
  Kill(minions.front());
  Settle();
  const std::string task = Schedule();
  Configure({}, RetentionOf("7"));
  RunRetention();
  EXPECT_EQ(SubtaskOf(task).state, SubtaskState::kDropped);
  StartMinion();
  MergeAll();
  EXPECT_EQ(StoredRows(), (Rows{{March(3), "kept", 2}}));
}

TEST_F(LifecycleTest, FilesOutliveTheirSegmentsByTheTablesPeriods) {
  const std::string replaced = FileOf(Load({{March(1), "a", 1}}));
  MergeAll();
  const std::string deleted_name = Load({{March(10), "b", 1}});
  const std::string deleted = FileOf(deleted_name);
  Must(leader().admin.DeleteSegments(table(), {deleted_name}, std::nullopt));

  simulation.Jump(hours(3));
  RunRetention();
  EXPECT_TRUE(Exists(replaced));
  simulation.Jump(hours(1));
  RunRetention();
  EXPECT_FALSE(Exists(replaced));
  EXPECT_TRUE(Exists(deleted));
  simulation.Jump(days(7));
  Settle();  // The job runs by itself.
  EXPECT_FALSE(Exists(deleted));
  EXPECT_THAT(StoredTable().condemned, IsEmpty());
  EXPECT_EQ(StoredRows(), (Rows{{March(1), "a", 1}}));
}

TEST_F(LifecycleTest, NoFileIsDeletedUntilItsCondemnationIsDurable) {
  const std::string segment = Load({{March(1), "a", 1}});
  const std::string file = FileOf(segment);
  Must(leader().admin.DeleteSegments(table(), {segment}, Millis(0)));
  Settle();
  controllers.front().fault = [](const std::vector<Op>&) { return Fault::kLoseRequest; };
  OutwaitMinimumGrace();
  EXPECT_FALSE(table().condemned.empty());
  EXPECT_TRUE(Exists(file));
  controllers.front().fault = [](const std::vector<Op>&) { return Fault::kNone; };
  Settle();
  EXPECT_FALSE(Exists(file));
}

TEST_F(LifecycleTest, ShorterRetentionNeedsForceOnlyPastATenthOfTheRows) {
  Load({{March(1), "old", 1}});
  Load(Rows(9, {March(5), "newer", 1}));
  EXPECT_THAT(leader().admin.UpdateTable(ClicksTable({}, RetentionOf("2")), false),
              FailsWith(Code::kConflict, "10 of the table's 10 rows"));
  EXPECT_THAT(leader().admin.UpdateTable(ClicksTable({}, RetentionOf("7")), false), IsOk());
}

TEST_F(LifecycleTest, DeletedTableLeavesNothingOnceItsFilesAreDue) {
  const std::string file = FileOf(Load({{March(1), "a", 1}}));
  const std::string root = table().root;
  Must(leader().admin.DeleteTables({&table()}, std::nullopt, false));
  Must(leader().tables.Create(ClicksTable({})));
  RunRetention();
  EXPECT_THAT(table().segments, IsEmpty());
  EXPECT_TRUE(Exists(file));

  simulation.Jump(days(8));
  RunRetention();
  OutwaitMinimumGrace();
  EXPECT_FALSE(std::filesystem::exists(deep_store->Uri(root)));
  EXPECT_EQ(Children(layout::kTables), std::vector{table().root});
}

TEST_F(LifecycleTest, CronSchedulesAndFinishedTasksAreForgotten) {
  Load({{March(1, 5), "a", 1}});
  Configure({{"schedule", "0 5 12 * * ?"}});
  simulation.RunUntil([&] { return table().segments.begin()->second.merge_level.has_value(); });
  EXPECT_EQ(FloorTo(simulation.now(), std::chrono::seconds(1)), March(10, 12, 5));
  ASSERT_EQ(leader().queue.tasks().size(), 1);
  EXPECT_EQ(leader().queue.tasks().begin()->second.info.triggered_by, "CRON_TRIGGER");
  simulation.Jump(hours(25));
  Settle();
  EXPECT_THAT(Children(layout::kSubtasks), IsEmpty());
}

TEST_F(LifecycleTest, WorkGoesOnlyToAMinionWithItsTag) {
  Load({{March(1), "a", 1}});
  Configure({{"minionInstanceTag", "big"}});
  const std::string task = Schedule();
  Settle();
  EXPECT_EQ(leader().queue.tasks().at(task).tally.state(), TaskState::kNotStarted);
}

TEST_F(LifecycleTest, UploadWithNoMinionIsRefusedInTheEnd) {
  Kill(minions.front());
  const auto reply = StartLoad({{March(1), "a", 1}});
  simulation.RunUntil([&] { return reply->has_value(); });
  EXPECT_THAT(reply->value(), FailsWith(Code::kUnavailable, "no minion"));
  StartMinion();
  Settle();
  EXPECT_THAT(StoredRows(), IsEmpty());
}

TEST_F(LifecycleTest, CheckpointsKeepTheLogShort) {
  Load({{March(1), "a", 1}});
  for (int i = 0; i < 250; ++i) {
    Configure({{"note", std::to_string(i)}});
    simulation.RunFor(Millis(1));
  }
  EXPECT_EQ(Children(layout::Log(table().root)).size(), 52);
  const std::filesystem::directory_iterator checkpoints(deep_store->Uri(table().root + "/_tamp/checkpoints"));
  EXPECT_EQ(std::ranges::distance(checkpoints), 2);
  Kill(controllers.front());
  StartController();
  EXPECT_EQ(table().version, 251);
  EXPECT_EQ(StoredRows(), (Rows{{March(1), "a", 1}}));
}

TEST_F(LifecycleTest, LargeRecordsGoToTheDeepStoreAndAreDeletedWithTheirNodes) {
  size_t largest = 0;
  const auto measure = [&](const std::vector<Op>& ops) {
    for (const Op& op : ops) largest = std::max(largest, op.data.size());
    return Fault::kNone;
  };
  controllers.front().fault = minions.front().fault = measure;
  // Each segment records its level, so a long name makes a few segments as large as thousands.
  const std::string level(60'000, 'x');
  Must(leader().admin.UpdateTable(
      ClicksTable({{level + ".bucketTimePeriod", "1d"}, {level + ".maxNumRecordsPerSegment", "1"}}), false));
  for (int round = 0; round < 2; ++round) {
    Load(Rows(20, {March(1), "a", 1}));
    MergeAll();
  }
  const std::filesystem::path records = deep_store->Uri("_tamp/records");
  EXPECT_LE(largest, kMaxInlineRecordBytes);
  EXPECT_FALSE(std::filesystem::is_empty(records));
  Kill(controllers.front());
  StartController();
  EXPECT_EQ(table().segments.size(), 40);

  Must(leader().admin.DeleteTables({&table()}, Millis(0), false));
  simulation.Jump(days(2));
  RunRetention();
  OutwaitMinimumGrace();
  EXPECT_TRUE(std::filesystem::is_empty(records));
}

TEST_F(LifecycleTest, CorrectedSettingsDropTheSubtasksThatHaveNotStarted) {
  Load({{March(1), "a", 1}});
  Configure({{"minionInstanceTag", "typo"}});
  const std::string mistaken = Schedule();
  Configure({{"minionInstanceTag", "typo"}, {"schedule", "0 0 1 1 *"}}, RetentionOf("90"));
  EXPECT_EQ(SubtaskOf(mistaken).state, SubtaskState::kWaiting);
  Configure({});
  EXPECT_EQ(SubtaskOf(mistaken).state, SubtaskState::kDropped);

  const std::string running = FreezeDuringMerge(minions.front());
  Configure({{"day.maxNumRecordsPerSegment", "5"}});
  EXPECT_EQ(SubtaskOf(running).state, SubtaskState::kRunning);
  Must(leader().admin.UpdateTable(ClicksTable({}, R"({"task": null})"), false));
  EXPECT_EQ(SubtaskOf(running).state, SubtaskState::kDropped);
}

TEST_F(LifecycleTest, RowsOfUnknownAgeAreNotPutUnderRetentionUnasked) {
  Configure({{"day.roundBucketTimePeriod", ""}},
            R"({"segmentsConfig": {"timeColumnName": null, "retentionTimeUnit": "DAYS", "retentionTimeValue": "1"}})");
  Load({{March(1), "a", 1}});
  EXPECT_THAT(leader().admin.UpdateTable(ClicksTable({}, RetentionOf("1")), false),
              FailsWith(Code::kConflict, "could expire 1 of"));

  simulation.Jump(days(2));
  EXPECT_THAT(Must(leader().admin.SetClusterConfig({{std::string(kCreationTimeFallbackKey), "true"}})),
              testing::ElementsAre(testing::HasSubstr("would expire 1 of")));
}

TEST_F(LifecycleTest, TableDeletedWithNoGraceTakesItsReplacedFilesAlong) {
  Load({{March(1), "a", 1}});
  MergeAll();
  const std::string root = table().root;
  Must(leader().admin.DeleteTables({&table()}, Millis(0), false));
  OutwaitMinimumGrace();
  EXPECT_FALSE(std::filesystem::exists(deep_store->Uri(root)));
}

}  // namespace
}  // namespace tamp::test
