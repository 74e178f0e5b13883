#include "controller/demand.h"
#include "tests/cluster/fixture.h"

namespace tamp::test {
namespace {

using controller::TaskState;

class StoreOutageTest : public ClusterTest {
 protected:
  StoreOutageTest() {
    Must(leader().admin.SetClusterConfig({{"MergeRollupTask.maxAttemptsPerTask", "1"}}));
    Load({{March(1, 9), "home", 2}});
    Load({{March(1, 17), "home", 3}});
    deep_store->before = [this](WatchedStore::Call, std::string_view) {
      return down ? IoError("it is down") : Status();
    };
  }

  void ExpectHeldAndThenDone(const std::string& task) {
    Settle();
    EXPECT_THAT(leader().dispatcher.HoldOn(SubtaskOf(task)), testing::Optional(testing::HasSubstr("DEEP_STORE")));
    down = false;
    EXPECT_EQ(Finish(task), TaskState::kCompleted);
    EXPECT_EQ(SubtaskOf(task).attempts, 1);
    EXPECT_EQ(StoredRows(), (Rows{{March(1), "home", 5}}));
  }

  bool down = false;
};

TEST_F(StoreOutageTest, OutageOnTheMinionCostsNoAttempt) {
  down = true;
  ExpectHeldAndThenDone(Schedule());
}

TEST_F(StoreOutageTest, AnIdleLeaderNoticesIt) {
  Settle();
  down = true;
  simulation.RunFor(std::chrono::seconds(35));
  EXPECT_THAT(leader().health.HoldsOn(table(), "MergeRollupTask"), testing::SizeIs(1));
}

TEST_F(StoreOutageTest, TimeThatWorkWasHeldIsNoWaitForASlot) {
  Kill(minions.front());
  down = true;
  Schedule();
  simulation.RunFor(std::chrono::minutes(5));
  down = false;
  simulation.RunFor(std::chrono::minutes(1));
  const auto demand = controller::SurveyDemand(leader()).by_tag.at(kUntaggedMinion);
  ASSERT_EQ(demand.dispatchable, 1);
  EXPECT_LE(leader().term.Now() - demand.oldest.value_or(Instant()), std::chrono::minutes(1));
}

TEST_F(StoreOutageTest, OutageWhileTheLeaderChecksTheFilesCostsNoAttempt) {
  minions.front().after_work = [this, first = true](Result<Proposal>&) mutable { down = std::exchange(first, false); };
  ExpectHeldAndThenDone(Schedule());
}

TEST_F(StoreOutageTest, ErrorThatTheLeaderCannotConfirmIsAnOrdinaryFailure) {
  minions.front().after_work = [](Result<Proposal>& result) { result = IoError("only this minion is cut off"); };
  EXPECT_EQ(Finish(Schedule()), TaskState::kFailed);
}

TEST_F(StoreOutageTest, AttemptThatFailsOnlyAfterTheOutageCostsNothing) {
  minions.front().after_work = [this, first = true](Result<Proposal>& result) mutable {
    if (!std::exchange(first, false)) return;
    result = IoError("it timed out");
    minions.front().frozen = true;
  };
  const std::string task = Schedule();
  Settle();
  down = true;
  leader().health.SuspectDeepStore();
  Settle();
  down = false;
  Settle();
  Settle();
  ASSERT_THAT(leader().health.HoldsOn(table(), "MergeRollupTask"), testing::IsEmpty());
  minions.front().frozen = false;
  EXPECT_EQ(Finish(task), TaskState::kCompleted);
}

}  // namespace
}  // namespace tamp::test
