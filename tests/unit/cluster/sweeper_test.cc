#include <fstream>

#include "common/catalog/layout.h"
#include "common/delta/layout.h"
#include "tests/cluster/orders.h"

namespace tamp::test {
namespace {

using controller::FileKind;
using controller::Sweeper;
using controller::SweepReport;
using std::chrono::days;
using std::chrono::hours;
using std::chrono::minutes;
using std::chrono::seconds;
using testing::IsEmpty;
using Call = WatchedStore::Call;

constexpr const char* kNoGrace = R"({"segmentsConfig": {"replacedSegmentsRetentionPeriod": "0s"}})";

class SweeperTest : public OrdersTest {
 protected:
  std::string PathOf(const std::string& file) { return layout::Child(table().root, file); }
  // Loads a segment and deletes it, to be kept for this long. Gives its file.
  std::string Discard(Millis keep_for, const std::function<void()>& before_deleting = [] {}) {
    const std::string name = Load({{March(1), "a", 1}});
    Settle();
    before_deleting();
    Must(leader().admin.DeleteSegments(table(), {name}, keep_for));
    return PathOf(name + ".parquet");
  }
  void FailStore(Call failing, const std::string& part) {
    deep_store->before = [=](Call call, std::string_view path) {
      return call == failing && path.find(part) != std::string::npos ? IoError("the store is down") : Status();
    };
  }
  void MendStore() {
    deep_store->before = [](Call, std::string_view) { return Status(); };
  }
  Result<SweepReport> Sweep(const TableState& of, bool dry_run = false) {
    std::optional<Result<SweepReport>> outcome;
    const auto reply = [&](const Result<SweepReport>& report) { outcome.emplace(report); };
    dry_run ? leader().sweeper.DryRun(of.root, reply)
            : leader().sweeper.Sweep(of.root, Sweeper::Reach::kEverything, reply);
    simulation.RunUntil([&] { return outcome.has_value(); });
    return *outcome;
  }
  int64_t SweptFiles() { return Must(Sweep(table())).deleted.total.files; }
  void ChangeLeader() {
    Kill(controllers.front());
    StartController();
  }
  void MakeVersions(int count, const std::string& patch) {
    for (int i = 0; i < count; ++i) {
      Configure({{"note", ids.ShortId()}}, patch);
      simulation.RunFor(Millis(1));
    }
  }
};

TEST_F(SweeperTest, FileWithNoGraceGoesByItselfAfterTheMinimum) {
  const std::string file = Discard(Millis(0));
  simulation.RunFor(seconds(10));
  EXPECT_TRUE(Exists(file));
  simulation.RunFor(seconds(2));
  EXPECT_FALSE(Exists(file));
  EXPECT_THAT(StoredTable().condemned, IsEmpty());
  EXPECT_THAT(metrics.Render({}),
              testing::HasSubstr(R"(tamp_swept_files_total{kind="segment",table="clicks_OFFLINE"} 1)"));
}

TEST_F(SweeperTest, SlowPublishingDelaysTheGrace) {
  const std::string file = Discard(hours(1), [&] { FailStore(Call::kWrite, delta::kLogFolder); });
  simulation.Jump(hours(2));
  EXPECT_EQ(Must(Sweep(table(), /*dry_run=*/true)).kept.listed.at(0).reason, controller::KeepReason::kUnpublished);
  MendStore();
  simulation.RunFor(seconds(10));
  ChangeLeader();  // The time of publication is not in the leader's memory.
  simulation.Jump(minutes(59));
  EXPECT_EQ(SweptFiles(), 0);
  simulation.RunFor(minutes(2));
  EXPECT_FALSE(Exists(file));
}

TEST_F(SweeperTest, NothingGoesUntilItsCondemnationIsPublished) {
  const std::string file = Discard(minutes(1));
  simulation.RunFor(minutes(2));
  FailStore(Call::kWrite, delta::kLogFolder);
  EXPECT_THAT(Sweep(table()), FailsWith(Code::kUnavailable, "the store is down"));
  ChangeLeader();
  simulation.RunFor(minutes(1));
  EXPECT_EQ(StoredTable().condemned.size(), 1);
  EXPECT_TRUE(Exists(file));
  MendStore();
  simulation.RunFor(seconds(10));
  EXPECT_FALSE(Exists(file));
}

TEST_F(SweeperTest, NewLeaderPicksUpAfterAnyEvent) {
  int events = 0;
  for (bool ended = false; !ended; ++events) {
    SCOPED_TRACE(fmt::format("after {} events", events));
    const std::string file = Discard(Millis(0));
    Settle();
    simulation.Jump(seconds(10));
    simulation.RunUntil([&, left = events]() mutable { return left-- == 0; });
    const TableState stored = StoredTable();
    ended = stored.retired.empty() && stored.condemned.empty();
    ASSERT_TRUE(stored.retired.empty() || Exists(file));
    ChangeLeader();
    Settle();
    ASSERT_FALSE(Exists(file));
    ASSERT_THAT(StoredTable().condemned, IsEmpty());
  }
  EXPECT_GT(events, 10);
}

TEST_F(SweeperTest, FailedDeletionIsTriedAgainAndHoldsUpNoOther) {
  const std::string stuck = Discard(minutes(1));
  const std::string other = Discard(minutes(1));
  simulation.RunFor(minutes(2));
  FailStore(Call::kDelete, stuck);
  EXPECT_THAT(Sweep(table()), FailsWith(Code::kIo, "the store is down"));
  EXPECT_FALSE(Exists(other));
  EXPECT_EQ(StoredTable().condemned.size(), 1);
  EXPECT_THAT(metrics.Render({}), testing::HasSubstr(R"(tamp_sweep_failures_total{table="clicks_OFFLINE"} 1)"));
  MendStore();
  simulation.RunFor(minutes(1));
  EXPECT_FALSE(Exists(stuck));
}

TEST_F(SweeperTest, ManyFilesThatCannotBeDeletedHoldUpNoOthers) {
  for (int i = 0; i < 45; ++i) Must(deep_store->Write(PathOf(fmt::format(".{:016x}.stuck.tmp", i)), "x"));
  for (int i = 45; i < 100; ++i) Must(deep_store->Write(PathOf(fmt::format(".{:016x}.fine.tmp", i)), "x"));
  FailStore(Call::kDelete, "stuck");
  simulation.Jump(hours(5));
  EXPECT_THAT(Sweep(table()), FailsWith(Code::kIo, "the store is down"));
  simulation.RunFor(minutes(10));
  EXPECT_EQ(Must(deep_store->List(table().root)).files.size(), 45);
}

TEST_F(SweeperTest, IdleTableGainsNoCommitAndCostsNoCallForEachFile) {
  for (int i = 0; i < 30; ++i) Load({{March(1), "a", i}});
  simulation.Jump(days(30));
  Settle();
  const int64_t version = table().version;
  int calls = 0;
  // The health monitor lists the cluster's markers.
  deep_store->before = [&](Call, std::string_view path) { return calls += path == "_tamp" ? 0 : 1, Status(); };
  EXPECT_EQ(SweptFiles(), 0);
  simulation.RunFor(minutes(5));
  EXPECT_LT(calls, 10);
  EXPECT_EQ(table().version, version);
  MendStore();
}

TEST_F(SweeperTest, FilesOfADeadAttemptGoButNotThoseOfARunningOne) {
  Configure({}, kNoGrace);
  Load({{March(1), "a", 1}});
  const std::string task = FreezeDuringMerge(minions.front());
  simulation.RunFor(minutes(1));
  EXPECT_EQ(SweptFiles(), 0);

  Kill(minions.front());
  Settle();
  const SweepReport report = Must(Sweep(table()));
  ASSERT_EQ(report.deleted.total.files, 1);
  EXPECT_EQ(report.deleted.listed[0].kind, FileKind::kAbandoned);
  EXPECT_FALSE(Exists(PathOf(report.deleted.listed[0].path)));
  StartMinion();
  EXPECT_EQ(Finish(task), controller::TaskState::kCompleted);
  EXPECT_EQ(StoredRows(), (Rows{{March(1), "a", 1}}));
}

TEST_F(SweeperTest, ManyFilesAreCondemnedInCommitsOfBoundedSize) {
  for (int i = 0; i < 20500; ++i) std::ofstream(deep_store->Uri(PathOf(fmt::format(".{:016x}.tmp", i)))) << "x";
  EXPECT_EQ(Must(Sweep(table())).kept.total.files, 20500);
  simulation.Jump(hours(5));
  const int64_t version = table().version;
  EXPECT_EQ(Must(Sweep(table())).deleted.total.bytes, 20500);
  EXPECT_EQ(table().version, version + 21 + 21);
  EXPECT_THAT(Must(deep_store->List(table().root)).files, IsEmpty());
}

TEST_F(SweeperTest, SpentVectorsGoAndTheOneInUseStays) {
  Create();
  Put({{3, 1}, {6, 1}, {9, 1}});
  Put({{3, 2}});
  Put({{6, 2}});
  const auto vector = [&](int64_t version) {
    return layout::Child(orders().root, delta::VectorFile(orders().root, version));
  };
  Settle();
  EXPECT_EQ(Must(Sweep(orders())).kept.total.files, 1);
  EXPECT_TRUE(Exists(vector(2)));
  simulation.RunFor(minutes(1));
  EXPECT_FALSE(Exists(vector(2)));
  ChangeLeader();
  const int64_t version = orders().version;
  simulation.Jump(days(30));
  Settle();
  EXPECT_TRUE(Exists(vector(3)));
  EXPECT_EQ(Must(Sweep(orders())).kept.total.files, 0);
  EXPECT_LE(orders().version, version + 1) << "only the daily key count may have committed";
}

TEST_F(SweeperTest, HoldStopsExpiryAndDeletionButNotWork) {
  const std::string file = Discard(Millis(0));
  const std::string old = Load({{March(1), "old", 1}});
  Must(leader().admin.Hold(table(), "case 12"));
  EXPECT_THAT(leader().admin.DeleteSegments(table(), {old}, std::nullopt), FailsWith(Code::kConflict, "case 12"));
  EXPECT_THAT(leader().admin.DeleteTables({&table()}, std::nullopt, true), FailsWith(Code::kConflict, "case 12"));
  EXPECT_THAT(Sweep(table()), FailsWith(Code::kConflict, "on hold"));
  Load({{March(1), "old", 2}});
  MergeAll();
  Configure({}, RetentionOf("1"));
  Settle();
  ChangeLeader();
  leader();
  simulation.Jump(days(30));
  Settle();
  EXPECT_TRUE(Exists(file));
  EXPECT_EQ(StoredRows(), (Rows{{March(1), "old", 3}}));

  Must(leader().admin.Release(table()));
  Settle();
  EXPECT_FALSE(Exists(file));
  leader().retention.Run({table().root});
  EXPECT_THAT(table().segments, IsEmpty());
}

TEST_F(SweeperTest, HoldSavesFilesThatAreCondemnedAlready) {
  const std::string file = Discard(Millis(0));
  simulation.RunUntil([&] { return !table().condemned.empty(); });
  Must(leader().admin.Hold(table(), ""));
  simulation.RunFor(minutes(1));
  ChangeLeader();
  simulation.RunFor(minutes(10));
  EXPECT_TRUE(Exists(file));
  Must(leader().admin.Release(table()));
  Settle();
  EXPECT_FALSE(Exists(file));
}

TEST_F(SweeperTest, HoldKeepsABackup) {
  const std::string old = Load({{March(1), "old", 1}});
  const std::string id = Must(leader().replacements.Start(table(), {old}, {}, false));
  Must(leader().replacements.End(table(), id, {}));
  Settle();
  Must(leader().admin.Hold(table(), ""));
  simulation.Jump(days(30));
  Settle();
  EXPECT_TRUE(table().replacements.contains(id));
  Must(leader().admin.Release(table()));
  Settle();
  EXPECT_FALSE(Exists(PathOf(old + ".parquet")));
}

TEST_F(SweeperTest, LogsAreCleanedWithNoCommitAndANewLeaderGoesOn) {
  Load({{March(1), "a", 1}});
  MakeVersions(230, "{}");
  simulation.Jump(days(6));
  EXPECT_EQ(SweptFiles(), 0);
  simulation.Jump(days(2));
  Settle();
  EXPECT_EQ(table().version, 231);
  EXPECT_EQ(Must(deep_store->List(PathOf(layout::kCommitFolder))).files.size(), 132 + 1);
  const int64_t first = *layout::VersionInName(Must(deep_store->List(PathOf(delta::kLogFolder))).files.at(0).name);
  EXPECT_EQ(first, 190);
  EXPECT_TRUE(Exists(PathOf(layout::DefinitionFile(0))));

  ChangeLeader();
  Load({{March(1), "b", 1}});
  Settle();
  EXPECT_EQ(leader().tables.publisher().ProgressOf(table().root).version, 232);
  EXPECT_FALSE(Exists(PathOf(delta::EntryFile(0))));
}

TEST_F(SweeperTest, LeaderThatCannotProveItsLeadCleansNoLog) {
  MakeVersions(120, R"({"segmentsConfig": {"logRetentionPeriod": "1m"}})");
  simulation.RunFor(minutes(2));
  controllers.front().fault = [](const std::vector<Op>&) { return Fault::kLoseRequest; };
  leader().sweeper.Sweep(table().root, Sweeper::Reach::kEverything);
  Settle();
  EXPECT_TRUE(Exists(PathOf(delta::EntryFile(0))));
  controllers.front().fault = [](const std::vector<Op>&) { return Fault::kNone; };
  Settle();
  EXPECT_FALSE(Exists(PathOf(delta::EntryFile(0))));
}

TEST_F(SweeperTest, TableWhoseMetastoreIsBehindItsDeepStoreLosesNothing) {
  const std::string file = Discard(minutes(1));
  const std::string newer = PathOf("clicks_0123456789abcdef_0.parquet");
  Must(deep_store->Write(newer, "rows of a commit that this metastore lacks"));
  Settle();
  Must(deep_store->Write(PathOf(delta::EntryFile(table().version + 1)), R"({"commitInfo": {"txnId": "other"}})"));
  simulation.Jump(days(30));
  EXPECT_THAT(Sweep(table()), FailsWith(Code::kConflict, "older than the deep store"));
  leader().sweeper.Sweep(table().root, Sweeper::Reach::kRemoved);
  simulation.RunFor(minutes(1));
  EXPECT_TRUE(Exists(file));

  // The two logs are now equally long.
  Must(leader().tables.Append(table().root, {.author = "test"}));
  Settle();
  EXPECT_THAT(Sweep(table(), /*dry_run=*/true), FailsWith(Code::kConflict, "older than the deep store"));
  EXPECT_FALSE(Sweep(table()).ok());
  Settle();
  for (const auto& [key, condemned] : table().condemned) EXPECT_NE(PathOf(condemned), newer);
  EXPECT_TRUE(Exists(file));
  EXPECT_TRUE(Exists(newer));
}

TEST_F(SweeperTest, FolderOfADeletedTableWaitsForPublicationAndTheMinimum) {
  const std::string folder_uri = deep_store->Uri(table().root);
  FailStore(Call::kWrite, delta::kLogFolder);
  Must(leader().admin.DeleteTables({&table()}, Millis(0), false));
  simulation.RunFor(minutes(1));
  MendStore();
  ChangeLeader();
  simulation.RunFor(seconds(10));
  EXPECT_TRUE(std::filesystem::exists(folder_uri));
  simulation.RunFor(seconds(10));
  EXPECT_FALSE(std::filesystem::exists(folder_uri));
  EXPECT_THAT(leader().tables.Roots(), IsEmpty());
}

}  // namespace
}  // namespace tamp::test
