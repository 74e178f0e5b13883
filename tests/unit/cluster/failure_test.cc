#include "common/catalog/layout.h"
#include "tests/cluster/fixture.h"

namespace tamp::test {
namespace {

using controller::TaskState;
using testing::HasSubstr;

class FailureTest : public ClusterTest {
 protected:
  FailureTest() {
    Load(Rows{raw[0]});
    Load(Rows{raw[1]});
  }

  // Makes the leader's next commit suffer this fault.
  void BreakNextCommit(Fault fault) {
    controllers.front().fault = [this, fault](const std::vector<Op>& ops) {
      return Touches(ops, layout::kTables) && !std::exchange(struck, true) ? fault : Fault::kNone;
    };
  }

  const Rows raw{{March(1, 9), "home", 2}, {March(1, 17), "home", 3}};
  const Rows rolled_up{{March(1), "home", 5}};
  bool struck = false;
};

TEST_F(FailureTest, MergeSurvivesAMinionCrashAndALeaderChange) {
  StartController();
  const std::string task = FreezeDuringMerge(minions.front());
  Kill(minions.front());
  Kill(controllers.front());
  EXPECT_EQ(leader().journal.epoch(), 2);
  Settle();
  EXPECT_EQ(StoredRows(), raw);

  StartMinion();
  EXPECT_EQ(Finish(task), TaskState::kCompleted);
  EXPECT_EQ(SubtaskOf(task).attempts, 2);
  EXPECT_EQ(StoredRows(), rolled_up);
  EXPECT_EQ(Schedule(), "");
}

TEST_F(FailureTest, RunningSubtaskCommitsUnderTheNextLeader) {
  const std::string task = FreezeDuringMerge(minions.front());
  Kill(controllers.front());
  minions.front().frozen = false;
  Settle();
  StartController();
  EXPECT_EQ(Finish(task), TaskState::kCompleted);
  EXPECT_EQ(SubtaskOf(task).attempts, 1);
  EXPECT_EQ(StoredRows(), rolled_up);
}

TEST_F(FailureTest, MinionThatWakesAfterItsInputsWereMergedCannotCommit) {
  Must(leader().admin.SetClusterConfig(
      {{"MergeRollupTask.timeoutMs", "3000"}, {"MergeRollupTask.maxAttemptsPerTask", "1"}}));
  MinionProcess& sleeper = minions.front();
  const std::string stale = FreezeDuringMerge(sleeper);
  EXPECT_EQ(Finish(stale), TaskState::kFailed);
  EXPECT_EQ(SubtaskOf(stale).state, SubtaskState::kTimedOut);

  leader().task_admin.Cancel(leader().queue.tasks().at(stale));
  StartMinion();
  Settle();
  Load({{March(1, 20), "home", 10}});
  Must(leader().admin.SetClusterConfig({{"MergeRollupTask.timeoutMs", "3000"}}));
  MergeAll();
  const int64_t version = StoredTable().version;
  sleeper.frozen = false;
  Settle();
  EXPECT_EQ(StoredTable().version, version);
  EXPECT_EQ(StoredRows(), (Rows{{March(1), "home", 15}}));
}

TEST_F(FailureTest, ReportOfAReplacedAttemptIsIgnored) {
  std::optional<Proposal> first;
  minions.front().after_work = [&](Result<Proposal>& result) {
    first = *result;
    minions.front().frozen = true;
  };
  const std::string task = Schedule();
  simulation.RunUntil([&] { return first.has_value(); });
  const std::string old_attempt = SubtaskOf(task).attempt_id;
  Kill(minions.front());
  Settle();

  Must(simulation.metastore().Connect({})->Multi(
      {Op::Create(layout::ReportNode(old_attempt), Encode(Report{.proposal = first, .table_root = table().root}))}));
  Settle();
  EXPECT_EQ(SubtaskOf(task).state, SubtaskState::kWaiting);
  EXPECT_EQ(StoredRows(), raw);
}

TEST_F(FailureTest, RetryAfterUploadWithAnotherFileSizeCountsRowsOnce) {
  Load({{March(1), "a", 20}, {March(1), "b", 25}});
  Must(leader().admin.SetClusterConfig({{"MergeRollupTask.maxAttemptsPerTask", "1"}}));
  const std::string task = FreezeDuringMerge(minions.front());
  Kill(minions.front());
  EXPECT_EQ(Finish(task), TaskState::kFailed);
  EXPECT_TRUE(StoredTable().plugin_state.empty());

  Configure({{"day.maxNumRecordsPerSegment", "1"}});
  leader().task_admin.Cancel(leader().queue.tasks().at(task));
  StartMinion();
  MergeAll();
  EXPECT_EQ(StoredRows(), (Rows{{March(1), "a", 20}, {March(1), "b", 25}, {March(1), "home", 5}}));
  EXPECT_EQ(StoredTable().segments.size(), 3);
  EXPECT_EQ(StoredTable().plugin_state.at("MergeRollupTask").at("watermarkMs_day"), std::to_string(EpochMs(March(1))));
}

TEST_F(FailureTest, CommitLandsOnceWhenItsRequestOrReplyIsLost) {
  int64_t total = 5;
  for (const Fault fault : {Fault::kLoseRequest, Fault::kLoseReply}) {
    Load({{March(1), "home", 1}});
    const int64_t version = StoredTable().version;
    struck = false;
    BreakNextCommit(fault);
    MergeAll();
    EXPECT_TRUE(struck);
    EXPECT_EQ(StoredTable().version, version + 1);
    EXPECT_EQ(StoredRows(), (Rows{{March(1), "home", ++total}}));
    EXPECT_EQ(leader().journal.epoch(), 1) << "the leader finds out for itself, without a new election";
  }
}

TEST_F(FailureTest, RequestThatArrivesAfterTheFencingWriteIsRefused) {
  BreakNextCommit(Fault::kDelayRequest);
  const auto inner = controllers.front().fault;
  Status late_arrival;
  int commits_sent = 0;
  controllers.front().fault = [&](const std::vector<Op>& ops) {
    if (Touches(ops, layout::kTables) && ++commits_sent == 2) late_arrival = controllers.front().DeliverDelayed();
    return inner(ops);
  };
  MergeAll();
  EXPECT_THAT(late_arrival, FailsWith(Code::kConflict, layout::kEpoch));
  EXPECT_EQ(StoredRows(), rolled_up);
}

TEST_F(FailureTest, WriteOfADeposedLeaderChangesNothing) {
  ControllerProcess& deposed = controllers.front();
  BreakNextCommit(Fault::kDelayRequest);
  Must(leader().admin.DeleteSegments(table(), {table().segments.begin()->first}, Millis(0)));
  simulation.RunUntil([&] { return struck; });
  deposed.frozen = true;
  deposed.ExpireSession();
  StartController();
  EXPECT_EQ(leader().journal.epoch(), 2);

  EXPECT_THAT(deposed.DeliverDelayed(), FailsWith(Code::kConflict, layout::kEpoch));
  deposed.frozen = false;
  Settle();
  EXPECT_EQ(deposed.controller->leader(), nullptr);
  EXPECT_TRUE(deposed.controller->other_leader_url());
  EXPECT_EQ(StoredRows(), raw);
}

TEST_F(FailureTest, LoadRepeatedAfterALostLeaderIsNotLoadedAgain) {
  const Rows more{{March(2), "x", 1}};
  BreakNextCommit(Fault::kLoseReply);
  const auto unanswered = StartLoad(more, "key");
  simulation.RunUntil([&] { return struck; });
  Kill(controllers.front());
  StartController();
  EXPECT_FALSE(unanswered->has_value());

  const auto repeated = StartLoad(more, "key");
  const auto other_file = StartLoad(raw, "key");
  Settle();
  EXPECT_EQ(Must(repeated->value()).rows, 1);
  EXPECT_THAT(other_file->value(), FailsWith(Code::kConflict, "different file"));
  EXPECT_EQ(StoredRows(), (Rows{raw[0], raw[1], more[0]}));
  EXPECT_TRUE(std::filesystem::is_empty(deep_store->Uri(table().root + "/_tamp/uploads")));
}

TEST_F(FailureTest, ProposalThatLosesRowsFailsAndChangesNothing) {
  const std::vector<std::function<void(Proposal&)>> mistakes = {
      [](Proposal& proposal) { --proposal.rows.combined; },
      [](Proposal& proposal) { proposal.rows = {.read = 1}; },
      [](Proposal& proposal) { proposal.added.clear(); },
  };
  for (const auto& mistake : mistakes) {
    minions.front().after_work = [&](Result<Proposal>& result) { mistake(*result); };
    const std::string task = Schedule();
    EXPECT_EQ(Finish(task), TaskState::kFailed);
    EXPECT_EQ(SubtaskOf(task).attempts, 3);
    EXPECT_THAT(SubtaskOf(task).info, HasSubstr("rows"));
    EXPECT_EQ(StoredRows(), raw);
    leader().task_admin.Cancel(leader().queue.tasks().at(task));
  }
}

TEST_F(FailureTest, FileThatTheLeaderCannotSeeIsNotCommitted) {
  minions.front().after_work = [&](Result<Proposal>& result) {
    Must(deep_store->Delete(layout::Child(table().root, result->added.at(0).file)));
  };
  const std::string task = Schedule();
  EXPECT_EQ(Finish(task), TaskState::kFailed);
  EXPECT_THAT(SubtaskOf(task).info, HasSubstr("does not see"));
  EXPECT_EQ(StoredRows(), raw);
}

TEST_F(FailureTest, MinionWithoutTheDeepStoreStaysOut) {
  const std::string mounted = deep_store->Uri("");
  std::filesystem::rename(mounted, mounted + "-away");
  const MinionProcess& late = StartMinion();
  Settle();
  EXPECT_FALSE(late.minion->healthy());
  std::filesystem::rename(mounted + "-away", mounted);
  Settle();
  EXPECT_TRUE(late.minion->registered());
}

TEST_F(FailureTest, MinionThatStartsBeforeAnyLeaderWaitsForOne) {
  Kill(controllers.front());
  const MinionProcess& early = StartMinion();
  Settle();
  EXPECT_TRUE(early.minion->healthy());
  EXPECT_FALSE(early.minion->registered());
  StartController();
  Settle();
  EXPECT_EQ(leader().fleet.minions().size(), 2);
}

TEST_F(FailureTest, LeaderThatWakesDeposedAnswersNoRead) {
  Settle();
  bool answered = false;
  leader().journal.WhenDurable([&] { answered = true; });
  ControllerProcess& deposed = controllers.front();
  deposed.frozen = true;
  deposed.ExpireSession();
  StartController();
  Settle();
  deposed.frozen = false;
  Settle();
  EXPECT_FALSE(answered);
}

TEST_F(FailureTest, ExpiredSessionsAreReplaced) {
  for (int round = 0; round < 3; ++round) {
    controllers.front().ExpireSession();
    minions.front().ExpireSession();
    Settle();
  }
  EXPECT_EQ(leader().journal.epoch(), 4);
  EXPECT_EQ(leader().fleet.minions().size(), 1);
  MergeAll();
  EXPECT_EQ(StoredRows(), rolled_up);
}

TEST_F(FailureTest, ControllerStopsAtARecordFromALaterRelease) {
  const std::string head = layout::Head(table().root);
  Kill(controllers.front());
  Must(simulation.metastore().Connect({})->Multi({Op::Set(head, R"({"formatVersion":99})")}));
  const ControllerProcess& old_release = StartController();
  Settle();
  EXPECT_THAT(old_release.fatal, FailsWith(Code::kNewerFormat, head));
  EXPECT_EQ(old_release.controller->leader(), nullptr);
}

}  // namespace
}  // namespace tamp::test
