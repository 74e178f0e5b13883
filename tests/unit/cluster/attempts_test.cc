#include "tests/cluster/orders.h"

namespace tamp::test {
namespace {

using controller::TaskState;
using std::chrono::seconds;
using testing::HasSubstr;
using testing::Optional;
using testing::SizeIs;

class AttemptsTest : public OrdersTest {
 protected:
  // Gives each of the first days of March a merge of its own.
  void LoadDays(int days) {
    Configure({{"day.maxNumParallelBuckets", "100"}});
    for (int day = 1; day <= days; ++day) inputs.push_back(Load({{March(day, 1), "a", 1}, {March(day, 2), "a", 1}}));
  }

  // Keeps one minion of three slots going, as a supervisor would. It dies of any attempt that reads `poisoned`.
  void SuperviseUntil(const std::function<bool()>& done) {
    while (!done()) {
      minions.clear();
      MinionProcess& minion = StartMinion("", kUntaggedMinion, 3);
      minion.memory_in_use = int64_t{900} << 20;
      minion.before_work = [this, &minion](const WorkOrder& order) {
        minion.frozen = !order.inputs.empty() && poisoned.contains(order.inputs.front().name);
      };
      simulation.RunUntil([&] { return minion.frozen || done(); });
    }
  }

  const std::vector<const Subtask*>& SubtasksOf(const std::string& task) {
    return leader().queue.tasks().at(task).subtasks;
  }
  bool HasEnded(const std::string& task) { return leader().queue.tasks().at(task).tally.finish_time().has_value(); }
  int64_t CronTasks() { return std::ssize(leader().queue.tasks()); }
  void ChangeLeader() {
    Kill(controllers.front());
    StartController();
  }

  std::vector<std::string> inputs;
  std::set<std::string> poisoned;
};

TEST_F(AttemptsTest, SubtaskThatCrashesMinionsIsParkedAndItsNeighboursLoseNoAttempt) {
  LoadDays(3);
  poisoned = {inputs[1]};
  minions.clear();
  const std::string task = Schedule();
  SuperviseUntil([&] { return HasEnded(task); });

  const Subtask& culprit = *SubtasksOf(task).at(1);
  EXPECT_TRUE(culprit.parked);
  EXPECT_EQ(culprit.attempts, 3);
  EXPECT_THAT(culprit.info, HasSubstr("left the cluster"));
  EXPECT_EQ(culprit.memory_bytes, int64_t{900} << 20);
  for (const int neighbour : {0, 2}) {
    EXPECT_EQ(SubtasksOf(task).at(neighbour)->state, SubtaskState::kCompleted);
    EXPECT_EQ(SubtasksOf(task).at(neighbour)->attempts, 1);
  }

  ChangeLeader();
  Load({{March(4), "b", 1}});
  EXPECT_THAT(Must(leader().scheduler.PlanFor(table(), "MergeRollupTask", {})).skipped,
              testing::Contains(testing::FieldsAre(inputs[1], kParked, HasSubstr("left the cluster"))));
  EXPECT_EQ(Finish(Schedule()), TaskState::kCompleted) << "it blocks only its own inputs";

  poisoned.clear();
  EXPECT_THAT(leader().task_admin.Retry(table(), ""), SizeIs(1));
  EXPECT_EQ(Finish(task), TaskState::kCompleted);
  EXPECT_EQ(StoredRows(), (Rows{{March(1), "a", 2}, {March(2), "a", 2}, {March(3), "a", 2}, {March(4), "b", 1}}));
}

TEST_F(AttemptsTest, TableThatKeepsCrashingMinionsIsQuarantinedAndOthersGoOn) {
  Create();
  LoadDays(6);
  poisoned.insert(inputs.begin(), inputs.end());
  minions.clear();
  const std::string task = Schedule();
  SuperviseUntil([&] { return leader().controls.OfTable(table().root).quarantined; });

  minions.clear();
  const MinionProcess& minion = StartMinion();
  ChangeLeader();
  simulation.RunFor(std::chrono::minutes(5));
  EXPECT_EQ(minion.attempts, 0);
  EXPECT_THAT(Await(StartLoad({{March(1), "b", 1}})), FailsWith(Code::kConflict, "quarantined"));
  Put({{.id = 1, .version = 1}});

  leader().task_admin.Retry(table(), "");
  EXPECT_EQ(Finish(task), TaskState::kCompleted);
}

TEST_F(AttemptsTest, RetriesBackOff) {
  LoadDays(1);
  std::vector<Instant> starts;
  minions.front().after_work = [&](Result<Proposal>& result) {
    starts.push_back(simulation.now());
    result = Internal("no luck");
  };
  EXPECT_EQ(Finish(Schedule()), TaskState::kFailed);
  ASSERT_THAT(starts, SizeIs(3));
  EXPECT_EQ(starts[1] - starts[0], seconds(1));
  EXPECT_EQ(starts[2] - starts[1], seconds(2));
}

TEST_F(AttemptsTest, StoppedQueueInterruptsItsWorkAtNoCostAndOutlastsALeader) {
  LoadDays(1);
  const std::string task = FreezeDuringMerge(minions.front());
  leader().task_admin.Stop("MergeRollupTask");
  Settle();
  minions.front().frozen = false;
  ChangeLeader();
  Settle();
  EXPECT_THAT(leader().dispatcher.HoldOn(SubtaskOf(task)), Optional(HasSubstr("stopped")));
  EXPECT_THAT(StoredRows(), SizeIs(2));

  leader().controls.SetStopped("MergeRollupTask", false);
  EXPECT_EQ(Finish(task), TaskState::kCompleted);
  EXPECT_EQ(SubtaskOf(task).attempts, 1);
}

TEST_F(AttemptsTest, CancelledSubtaskCommitsNothingAndFreesItsInputs) {
  LoadDays(1);
  const std::string task = FreezeDuringMerge(minions.front());
  EXPECT_EQ(leader().task_admin.Cancel(leader().queue.tasks().at(task)), 1);
  minions.front().frozen = false;
  Settle();
  EXPECT_EQ(SubtaskOf(task).state, SubtaskState::kAborted);
  EXPECT_THAT(StoredRows(), SizeIs(2));
  MergeAll();
  EXPECT_THAT(StoredRows(), SizeIs(1));
}

TEST_F(AttemptsTest, ConcurrencyLimitAndTagDecideWhereSubtasksRun) {
  LoadDays(4);
  Must(leader().admin.SetClusterConfig({{"MergeRollupTask.big.numConcurrentTasksPerInstance", "2"}}));
  Configure({{"day.maxNumParallelBuckets", "100"}, {"minionInstanceTag", "big"}});
  MinionProcess& big = StartMinion("big", "big", 4);
  Settle();
  big.frozen = true;
  const std::string task = Schedule();
  Settle();
  EXPECT_THAT(leader().queue.Running(),
              testing::AllOf(SizeIs(2), testing::Each(testing::Field(&Subtask::minion_name, "big"))));
  big.frozen = false;
  EXPECT_EQ(Finish(task), TaskState::kCompleted);
  EXPECT_EQ(big.attempts, 4);
}

TEST_F(AttemptsTest, DrainingMinionHandsInWhatItHasAndTakesNoMore) {
  LoadDays(2);
  MinionProcess& leaving = minions.front();
  bool drained = false;
  leaving.before_work = [&](const WorkOrder&) { leaving.minion->Drain(seconds(20), [&] { drained = true; }); };
  const std::string task = Schedule();
  simulation.RunUntil([&] { return drained; });
  Settle();
  EXPECT_EQ(SubtasksOf(task).at(0)->state, SubtaskState::kCompleted);
  EXPECT_EQ(SubtasksOf(task).at(1)->state, SubtaskState::kWaiting);
  EXPECT_EQ(SubtasksOf(task).at(1)->attempts, 0);
}

TEST_F(AttemptsTest, OneTablesBacklogDoesNotStarveAnother) {
  Create();
  for (const int64_t version : {1, 2}) Put({{.id = 0, .version = version}, {.id = 3 * version, .version = 1}});
  LoadDays(8);
  std::vector<std::string> order;
  minions.front().before_work = [&](const WorkOrder& work) { order.push_back(work.task_type); };
  Settle();
  order.clear();
  const std::string backlog = Schedule();
  Start(kCompaction);
  Finish(backlog);
  EXPECT_LE(std::ranges::find(order, kCompaction) - order.begin(), 1);
}

TEST_F(AttemptsTest, PausedTableStillTakesRows) {
  LoadDays(1);
  const std::string task = Schedule();
  leader().controls.SetPaused(table(), true);
  Load({{March(5), "b", 1}});
  Settle();
  EXPECT_THAT(leader().dispatcher.HoldOn(SubtaskOf(task)), Optional(HasSubstr("paused")));
  leader().controls.SetPaused(table(), false);
  EXPECT_EQ(Finish(task), TaskState::kCompleted);
}

TEST_F(AttemptsTest, FiringBetweenTwoLeadersRunsOnceAndOneThatRanIsNotRepeated) {
  Load({{March(1), "a", 1}});
  Configure({{"schedule", "0 30 12 * * ?"}});
  Settle();
  Kill(controllers.front());
  simulation.RunFor(std::chrono::hours(1));
  StartController();
  Settle();
  EXPECT_EQ(CronTasks(), 1);

  Load({{March(2), "a", 1}});
  ChangeLeader();
  simulation.RunFor(std::chrono::minutes(5));
  EXPECT_EQ(CronTasks(), 1);
}

TEST_F(AttemptsTest, FinishedTasksExpireButNotOneThatIsParked) {
  Must(leader().admin.SetClusterConfig(
      {{"controller.task.expire.time.ms", "60000"}, {"controller.task.terminalState.expire.time.ms", "60000"}}));
  LoadDays(1);
  MergeAll();
  Load({{March(2), "a", 1}});
  minions.front().after_work = [](Result<Proposal>& result) { result = Invalid("it is damaged"); };
  const std::string parked = Schedule();
  Finish(parked);
  EXPECT_THAT(leader().queue.tasks(), SizeIs(2));
  simulation.RunFor(std::chrono::minutes(2));
  EXPECT_THAT(leader().queue.tasks(), testing::ElementsAre(testing::Key(parked)));
}

}  // namespace
}  // namespace tamp::test
