#include "common/catalog/commit_log.h"

#include <fstream>

#include "common/catalog/checkpoint_file.h"
#include "common/catalog/layout.h"
#include "common/catalog/stored_cluster.h"
#include "common/metastore/embedded.h"
#include "tests/support/files.h"
#include "tests/support/results.h"
#include "tests/support/tables.h"

namespace tamp::test {
namespace {

class CommitLogTest : public testing::Test {
 protected:
  CommitLogTest() {
    Must(JoinCluster(stores, ids));
    Append({.operation = Operation::kDefine, .definition = ClicksTable({{"day.bucketTimePeriod", "1d"}})});
  }

  void Append(const Commit& commit) { Must(stores.meta->Multi(Must(log.Append(commit)))); }

  Commit Load(const std::string& name) const {
    Commit commit{
        .operation = Operation::kLoad, .added = {SegmentOf(name, March(1), March(2))}, .idempotency_key = name};
    AssignRowIds(log.state(), commit);
    return commit;
  }

  std::vector<Transaction> Checkpoint() {
    return log.AdoptCheckpoint(Must(WriteCheckpointFile(*stores.deep, {log.state()}, ids.ShortId())));
  }

  Result<CommitLog> Reload() const {
    StringMap large_records;
    return CommitLog::Load(stores, "t", large_records);
  }

  void ExpectReplayMatches() const {
    const CommitLog replayed = Must(Reload());
    EXPECT_EQ(replayed.state().segments, log.state().segments);
    EXPECT_EQ(replayed.state().retired, log.state().retired);
    EXPECT_EQ(replayed.state().receipts, log.state().receipts);
    EXPECT_EQ(Encode(replayed.state()), Encode(log.state()));
  }

  TempDir folder;
  IdSource ids{1};
  Stores stores{Must(EmbeddedMetastore::Open(nullptr))->Connect({}), Must(OpenDeepStore(folder.path().string()))};
  CommitLog log{"t"};
};

TEST_F(CommitLogTest, ReplaysToTheSameStateAtEveryStepOfACheckpoint) {
  for (int i = 0; i < 600; ++i) Append(Load(fmt::format("s{}", i)));
  Append({.operation = Operation::kDelete, .removed = {"s1", "s2"}, .keep_removed_for = Millis(5)});
  Append({.condemned = {"s1"}, .task_type = "T", .plugin_state = {{"k", "v"}}});
  ExpectReplayMatches();

  const std::vector<Transaction> steps = Checkpoint();
  ASSERT_GT(steps.size(), 1);
  for (const Transaction& step : steps) {
    Must(stores.meta->Multi(step));
    ExpectReplayMatches();
  }
  Append(Load("after"));
  EXPECT_EQ(Must(stores.meta->List(layout::Log("t"), nullptr)).size(), 1);
  ExpectReplayMatches();
}

TEST_F(CommitLogTest, WriterWithAStaleHeadIsRefused) {
  CommitLog stale = Must(Reload());
  const Commit late = Load("late");
  Append(Load("a"));
  for (const Transaction& step : Checkpoint()) Must(stores.meta->Multi(step));
  EXPECT_EQ(stores.meta->Multi(Must(stale.Append(late))).code(), Code::kConflict);
}

TEST_F(CommitLogTest, MissingCommitIsAnErrorAndNotAShorterTable) {
  Append(Load("a"));
  Append(Load("b"));
  Must(stores.meta->Multi({Op::Delete(layout::LogEntry("t", 1))}));
  EXPECT_THAT(Reload(), FailsWith(Code::kCorrupt, "its head is 2"));
}

TEST_F(CommitLogTest, DamagedCheckpointIsNamed) {
  Must(stores.meta->Multi(Checkpoint().front()));
  const std::string file = stores.deep->Uri(log.checkpoint().state.file);
  std::ofstream(file, std::ios::app) << ' ';
  EXPECT_THAT(Reload(), FailsWith(Code::kCorrupt, file));
}

TEST_F(CommitLogTest, RecordOfALaterReleaseIsRefused) {
  Must(stores.meta->Multi({Op::Set(layout::LogEntry("t", 0), R"({"formatVersion":99,"kind":"commit","value":7})")}));
  EXPECT_THAT(Reload(), FailsWith(Code::kNewerFormat, "format version 99"));
}

TEST_F(CommitLogTest, AnotherClustersDeepStoreIsRefused) {
  const TempDir other;
  EXPECT_THAT(JoinCluster({stores.meta, Must(OpenDeepStore(other.path().string()))}, ids),
              FailsWith(Code::kInvalid, "not this cluster's deep store"));
}

TEST(RecordTest, DamageIsAnErrorAndNeverAnException) {
  const std::string whole = Encode(Commit{.added = {SegmentOf("a", March(1), March(1))}});
  for (size_t length = 0; length < whole.size(); ++length) {
    EXPECT_EQ(Decode<Commit>(whole.substr(0, length)).status().code(), Code::kCorrupt);
  }
  EXPECT_EQ(Decode<Subtask>(whole).status().code(), Code::kCorrupt);
}

}  // namespace
}  // namespace tamp::test
