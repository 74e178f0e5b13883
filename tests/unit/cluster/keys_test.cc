#include "controller/follower.h"
#include "tests/cluster/orders.h"

namespace tamp::test {
namespace {

using controller::TaskState;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kPlain = R"({"upsertConfig": null, "task": null})";

TEST_F(OrdersTest, RewriteWhoseRecountDisagreesChangesNothing) {
  Create();
  Put({{0, 1}, {3, 1}, {6, 1}});
  Put({{0, 2}});
  const int64_t version = orders().version;
  minions.front().after_work = [](Result<Proposal>& result) { result->output_keys = 1; };
  const std::string task = Start(kCompaction);
  EXPECT_EQ(Finish(task), TaskState::kFailed);
  EXPECT_THAT(SubtaskOf(task).info, HasSubstr("the inputs hold 2 keys, but the minion counted 1"));
  EXPECT_EQ(orders().version, version);
}

TEST_F(OrdersTest, LoadWithWrongSignalsIsRefused) {
  Create();
  minions.front().after_work = [](Result<Proposal>& result) { ++result->keys[0].created; };
  EXPECT_THAT(Await(StartPut({{0, 1}})), FailsWith(Code::kInternal, "does not add up"));
  EXPECT_EQ(count(), 0);
}

TEST_F(OrdersTest, LoadThatLosesItsEpochRunsAgainAtNoCost) {
  Must(leader().admin.SetClusterConfig({{"FileIngestTask.maxAttemptsPerTask", "1"}}));
  Create();
  const std::string newer = Put({{0, 9}}).at(0);
  MinionProcess& minion = minions.front();
  FreezeAfterNextAttempt(minion);
  const PendingLoad late = StartPut({{0, 5}});
  simulation.RunUntil([&] { return minion.frozen; });
  Must(leader().admin.DeleteSegments(orders(), {newer}, Millis(0)));
  simulation.RunFor(std::chrono::seconds(30));
  EXPECT_TRUE(Exists(orders().root + "/" + newer + ".parquet")) << "a running load may still read it";

  minion.frozen = false;
  EXPECT_THAT(Await(late), IsOk());
  Settle();
  EXPECT_THAT(Visible(), ElementsAre(Order{0, 5}));
  EXPECT_EQ(count(), 1);
  EXPECT_EQ(minion.attempts, 3);
  EXPECT_FALSE(Exists(orders().root + "/" + newer + ".parquet"));
}

TEST_F(OrdersTest, LoadThatBeganBeforeTheTableBecameAnUpsertOneRunsAgain) {
  Create(kPlain);
  MinionProcess& minion = minions.front();
  FreezeAfterNextAttempt(minion);
  const PendingLoad load = StartPut({{0, 1}, {0, 2}});
  simulation.RunUntil([&] { return minion.frozen; });
  EXPECT_THAT(leader().admin.UpdateTable(OrdersTable(), false), FailsWith(Code::kInvalid, "upsertConfig.mode"));
  Must(leader().admin.UpdateTable(OrdersTable(), true));
  minion.frozen = false;
  EXPECT_THAT(Await(load), IsOk());
  EXPECT_THAT(Visible(), ElementsAre(Order{0, 2}));
  EXPECT_THAT(leader().admin.UpdateTable(OrdersTable(kPlain), true), FailsWith(Code::kInvalid, "has rows"));
}

TEST_F(OrdersTest, DeletingARowFromTheFarFutureMakesDeletesLastAgain) {
  Create(R"({"upsertConfig": {"deletedKeysTTL": 1000}})");
  Must(leader().admin.DeleteSegments(orders(), Put({{3, 9'999'999'999}}), {}));
  Put({{.id = 0, .version = 200, .gone = true}});
  Put({{0, 150}});
  EXPECT_THAT(Visible(), testing::IsEmpty());
}

TEST_F(OrdersTest, LoadsRunOneAtATimeInOrderOnTheWarmMinion) {
  Create();
  StartMinion();
  StartMinion();
  Settle();
  std::vector<PendingLoad> loads;
  loads.reserve(5);
  for (int64_t serial = 0; serial < 5; ++serial) loads.push_back(StartPut({{.id = 0, .version = 1, .serial = serial}}));
  for (const PendingLoad& load : loads) Must(Await(load));
  EXPECT_THAT(Visible(), ElementsAre(Order{.id = 0, .version = 1, .serial = 4}));
  EXPECT_EQ(std::ranges::count(minions, 5, &MinionProcess::attempts), 1);
  EXPECT_EQ(std::ranges::count(minions, 0, &MinionProcess::attempts), 2);
}

TEST_F(OrdersTest, TableWithNoIndexIsRecountedByItself) {
  Create(kPlain);
  EXPECT_EQ(count(), 0);
  const std::string first = Put({{0, 1}, {0, 2}, {3, 1}}).at(0);
  EXPECT_EQ(count(), kUntracked);
  Settle();
  EXPECT_EQ(count(), 2);

  // A count that a load has overtaken is thrown away.
  MinionProcess& slow = minions.front();
  Put({{1, 1}});
  FreezeAfterNextAttempt(slow);
  simulation.RunUntil([&] { return slow.frozen; });
  StartMinion();
  Avoiding(slow, [&] { Put({{2, 1}}); });
  slow.frozen = false;
  simulation.RunUntil([&] { return count() != kUntracked; });
  EXPECT_EQ(count(), 4);

  Must(leader().admin.DeleteSegments(orders(), {first}, {}));
  simulation.RunUntil([&] { return count() != kUntracked; });
  EXPECT_EQ(count(), 2);
}

TEST_F(OrdersTest, AuditAddsItsDriftToTheSignalsThatCameMeanwhile) {
  Create();
  Put({{0, 1}, {3, 1}});
  Must(leader().tables.Append(orders().root, {.recount = Recount{.counts = {{0, 7}}}}));
  MinionProcess& auditor = minions.front();
  FreezeAfterNextAttempt(auditor);
  const std::string task = Start(kKeyCount);
  simulation.RunUntil([&] { return auditor.frozen; });
  StartMinion();
  Avoiding(auditor, [&] { Put({{6, 1}, {1, 1}}); });
  EXPECT_EQ(count(), 9);
  auditor.frozen = false;
  EXPECT_EQ(Finish(task), TaskState::kCompleted);
  EXPECT_EQ(count(), 4);
  EXPECT_EQ(orders().keys.audit.value_or(KeyAudit()).drift, 5);
  EXPECT_EQ(SubtaskOf(task).result.at("drift"), "5");
}

TEST_F(OrdersTest, StandbyThatSleptPastACheckpointCatchesUp) {
  Create();
  ControllerProcess& standby = StartController();
  Put({{0, 1}});
  Settle();
  standby.frozen = true;
  for (int i = 0; i < 120; ++i) Must(leader().tables.Append(orders().root, {}));
  Put({{1, 1}, {2, 1}});
  Settle();
  standby.frozen = false;
  Settle();
  const auto tables = standby.controller->follower()->Named();
  const auto copy = std::ranges::find(tables, kOrders, &TableState::name);
  ASSERT_NE(copy, tables.end());
  EXPECT_EQ(Encode(**copy), Encode(orders()));
  EXPECT_EQ(count(), 3);
}

}  // namespace
}  // namespace tamp::test
