#include <fstream>

#include "common/archive/reader.h"
#include "common/base/json.h"
#include "common/catalog/layout.h"
#include "common/delta/layout.h"
#include "controller/restore.h"
#include "tests/cluster/fixture.h"

namespace tamp::test {
namespace {

namespace fs = std::filesystem;
using Call = WatchedStore::Call;

class PublisherTest : public ClusterTest {
 protected:
  std::string PathOf(std::string_view file) const { return layout::Child(root, file); }
  bool HasVersion(int64_t version) const { return Exists(PathOf(delta::EntryFile(version))); }
  controller::Publisher::Progress Progress() { return leader().tables.publisher().ProgressOf(root); }
  void LoadRow(int64_t count = 1) { Load({{March(1), "home", count}}); }
  void Commit(int count) {
    for (int i = 0; i < count; ++i) Must(leader().tables.Append(root, {.author = "test"}));
  }
  void AwaitPublished() {
    simulation.RunUntil([&] { return leader().tables.publisher().IsIdle(root); });
  }

  // Fails the writes of paths that hold `part`, after letting `allowed` of them through.
  void RefuseWrites(const std::string& part, int allowed = 0) {
    deep_store->before = [part, allowed](Call call, std::string_view path) mutable {
      const bool refused = call == Call::kWrite && path.find(part) != std::string_view::npos && allowed-- <= 0;
      return refused ? IoError("the disk is full") : Status();
    };
  }
  void AllowWrites() { RefuseWrites("no such path"); }
  void ReplaceLeader() {
    Kill(controllers.front());
    StartController();
  }

  // The files that replaying the JSON log leaves. Adding one twice or removing an absent one fails the test.
  std::set<std::string> DeltaFiles() const {
    std::set<std::string> files;
    for (int64_t version = 0; HasVersion(version); ++version) {
      for (const std::string& line : Split(Trim(Must(deep_store->Read(PathOf(delta::EntryFile(version))))), '\n')) {
        const Json action = Must(ParseJson(line));
        if (action.contains("add")) {
          EXPECT_TRUE(files.insert(action["add"]["path"]).second) << line;
        } else if (action.contains("remove")) {
          EXPECT_EQ(files.erase(action["remove"]["path"]), 1) << line;
        }
      }
    }
    return files;
  }

  void ExpectLogAgrees() {
    AwaitPublished();
    const TableState stored = StoredTable();
    std::set<std::string> files;
    for (const auto& [name, segment] : stored.segments) files.insert(segment.file);
    EXPECT_EQ(DeltaFiles(), files);
    EXPECT_TRUE(HasVersion(stored.version));
    EXPECT_FALSE(HasVersion(stored.version + 1));
    EXPECT_EQ(Encode(Must(archive::ReadHead(*deep_store, root)).publication.table), Encode(stored));
  }

  size_t CommitsInMetastore() {
    return Must(simulation.metastore().Connect({})->List(layout::Log(root), nullptr)).size();
  }

  const std::string root = table().root;
};

TEST_F(PublisherTest, CommitThatNeverLandsIsNeverPublished) {
  ControllerProcess& first = controllers.front();
  first.fault = [](const std::vector<Op>& ops) { return Touches(ops, "/tables") ? Fault::kLoseRequest : Fault::kNone; };
  Commit(1);
  Settle();
  EXPECT_FALSE(HasVersion(1));
  ReplaceLeader();
  LoadRow();
  ExpectLogAgrees();
}

TEST_F(PublisherTest, LinkCutBetweenTheCommitAndTheDeltaWriteHeals) {
  RefuseWrites(delta::kLogFolder);
  LoadRow(1);
  LoadRow(2);
  ASSERT_FALSE(HasVersion(1));
  controllers.front().ExpireSession();
  AllowWrites();
  Settle();
  ExpectLogAgrees();
  MergeAll();
  ExpectLogAgrees();
  EXPECT_EQ(StoredRows(), (Rows{{March(1), "home", 3}}));
}

TEST_F(PublisherTest, NewLeaderFinishesFromEveryWriteAtWhichTheOldOneDied) {
  for (int allowed = 0; allowed < 8; ++allowed) {
    RefuseWrites(root + "/_", allowed);
    Commit(3);
    Settle();
    ReplaceLeader();
    AllowWrites();
    LoadRow();
    ExpectLogAgrees();
  }
}

TEST_F(PublisherTest, UnpublishedCommitsStayInTheMetastore) {
  RefuseWrites(delta::kLogFolder);
  const Instant began = simulation.now();
  Commit(2500);
  Settle();
  EXPECT_EQ(CommitsInMetastore(), 2501);
  EXPECT_EQ(Progress().version, 0);
  EXPECT_EQ(Progress().waiting_since, began);
  EXPECT_THAT(Progress().problem, FailsWith(Code::kIo, "the disk is full"));
  ReplaceLeader();
  EXPECT_EQ(table().version, 2500);
}

TEST_F(PublisherTest, BacklogIsPublishedAndThenTrimmed) {
  RefuseWrites(delta::kLogFolder);
  Commit(120);
  Settle();
  AllowWrites();
  ExpectLogAgrees();
  Settle();
  EXPECT_EQ(CommitsInMetastore(), 0);
  EXPECT_EQ(Progress().waiting_since, std::nullopt);
  EXPECT_THAT(Progress().problem, IsOk());
  EXPECT_TRUE(Exists(PathOf(delta::CheckpointFile(120))));
}

TEST_F(PublisherTest, CheckpointThatFailsHoldsUpNoVersion) {
  RefuseWrites("checkpoint");
  Commit(110);
  Settle();
  Commit(1);
  simulation.RunFor(Millis(10));
  EXPECT_TRUE(HasVersion(111));
  EXPECT_EQ(CommitsInMetastore(), 112);
  AllowWrites();
  simulation.RunUntil([&] { return CommitsInMetastore() == 0; });
}

TEST_F(PublisherTest, VersionThatSomethingElseWroteIsLeftAloneAndNamed) {
  const std::string foreign = PathOf(delta::EntryFile(1));
  Must(deep_store->Write(foreign, R"({"commitInfo":{"operation":"VACUUM START"}})"));
  LoadRow();
  Settle();
  EXPECT_THAT(Progress().Divergence(), FailsWith(Code::kConflict, foreign + " is not this cluster's commit"));
  EXPECT_THAT(Must(deep_store->Read(foreign)), testing::HasSubstr("VACUUM"));
  EXPECT_FALSE(Exists(PathOf(layout::CommitFile(1))));
  Must(deep_store->Delete(foreign));
  ExpectLogAgrees();
}

TEST_F(PublisherTest, WriterThatSleptThroughACleanUpBringsNoVersionBack) {
  Commit(2);
  AwaitPublished();
  archive::Writer sleeper({.base = Must(archive::ReadHead(*deep_store, root)).publication});
  Commit(3);
  AwaitPublished();
  sleeper.Add({Must(archive::ReadHistory(*deep_store, root, {.newest = 3, .limit = 1})).front().commit});
  for (int version = 0; version < 5; ++version) Must(deep_store->Delete(PathOf(delta::EntryFile(version))));
  EXPECT_THAT(sleeper.Flush(*deep_store), FailsWith(Code::kConflict, "gone past version 3"));
  EXPECT_FALSE(HasVersion(3));
}

TEST_F(PublisherTest, DeletedLogBeginsAnewWithACheckpoint) {
  LoadRow();
  AwaitPublished();
  Must(deep_store->DeleteFolder(PathOf(delta::kLogFolder)));
  LoadRow();
  AwaitPublished();
  EXPECT_TRUE(Exists(PathOf(delta::CheckpointFile(2))));
  EXPECT_TRUE(HasVersion(2));
  EXPECT_FALSE(HasVersion(1));
}

TEST_F(PublisherTest, NewLeaderGoesOnWithALogThatBeganAnewLongAfterItsCheckpoint) {
  Commit(100);
  AwaitPublished();
  Commit(50);
  AwaitPublished();
  Must(deep_store->DeleteFolder(PathOf(delta::kLogFolder)));
  LoadRow();
  AwaitPublished();
  ReplaceLeader();
  LoadRow();
  AwaitPublished();
  EXPECT_TRUE(HasVersion(152));
  EXPECT_FALSE(HasVersion(150));
}

TEST_F(PublisherTest, OldMetastoreWritesNothingInFrontOfALogThatWasCleanedUp) {
  Commit(3);
  AwaitPublished();
  archive::Writer stale({.base = {.table = {.root = root}}});
  stale.Add({Must(archive::ReadHistory(*deep_store, root, {.newest = 0, .limit = 1})).front().commit});
  for (int version = 0; version < 3; ++version) Must(deep_store->Delete(PathOf(delta::EntryFile(version))));
  EXPECT_THAT(stale.Flush(*deep_store), FailsWith(Code::kConflict, "gone past version 0"));
  EXPECT_FALSE(HasVersion(0));
}

TEST_F(PublisherTest, LoadIntoTheEmptyFolderOfALostMountIsNotAcknowledged) {
  AwaitPublished();
  const std::string mounted = deep_store->Uri("");
  fs::rename(mounted, mounted + "-away");
  fs::create_directory(mounted);
  const PendingLoad load = StartLoad({{March(1), "home", 1}});
  Commit(1);
  Settle();
  EXPECT_FALSE(load->has_value());
  EXPECT_FALSE(HasVersion(1));
  fs::remove_all(mounted);
  fs::rename(mounted + "-away", mounted);
  EXPECT_FALSE(Await(load).ok());
  ExpectLogAgrees();
}

TEST_F(PublisherTest, NothingIsWrittenWhereTheDeepStoreWasMounted) {
  const std::string mounted = deep_store->Uri("");
  fs::rename(mounted, mounted + "-away");
  Commit(1);
  Settle();
  ASSERT_FALSE(fs::exists(mounted));
  EXPECT_THAT(leader().health.HoldsOn(table(), "MergeRollupTask"), testing::SizeIs(1));
  fs::rename(mounted + "-away", mounted);
  ExpectLogAgrees();
}

TEST_F(PublisherTest, DamagedCheckpointIsPassedOverForTheCommits) {
  LoadRow();
  Commit(105);
  AwaitPublished();
  const std::string file = deep_store->Uri(leader().tables.CheckpointOf(root).state.file);
  const std::string expected = Encode(table());
  std::fstream(file, std::ios::in | std::ios::out)
      .seekp(static_cast<int64_t>(fs::file_size(file)) - 40)
      .put('7')
      .put('x');
  EXPECT_EQ(Encode(Must(archive::ReadHead(*deep_store, root)).publication.table), expected);
}

TEST_F(PublisherTest, DamagedCommitIsNamedAndNotRestored) {
  LoadRow();
  AwaitPublished();
  const std::string path = PathOf(layout::CommitFile(1));
  std::string text = Must(deep_store->Read(path));
  Must(deep_store->Replace(path, text.replace(text.find(R"("rows":1)"), 8, R"("rows":2)")));
  const auto found = Must(controller::FindTables(*deep_store, {}, {"clicks"}));
  EXPECT_THAT(found.at(0).problem, FailsWith(Code::kCorrupt, path + ": it fails its checksum"));
}

}  // namespace
}  // namespace tamp::test
