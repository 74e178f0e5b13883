#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <semaphore>

#include "common/base/ids.h"
#include "common/metastore/embedded.h"
#include "common/metastore/zookeeper.h"
#include "tests/support/results.h"
#include "tests/support/service.h"

namespace tamp::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class Alarm {
 public:
  const Watch& watch() const { return watch_; }
  bool Rings() const { return rings_->try_acquire_for(std::chrono::seconds(30)); }
  bool HasRung() const { return rings_->try_acquire(); }

 private:
  std::shared_ptr<std::counting_semaphore<>> rings_ = std::make_shared<std::counting_semaphore<>>(0);
  Watch watch_ = std::make_shared<const Callback>([rings = rings_] { rings->release(); });
};

class MetastoreTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "ZooKeeper") {
      static const Service server("zookeeper");
      const std::string root = "/contract/" + IdSource::FromEntropy().ShortId();
      connector_ = Must(ZooKeeperConnector(server.address() + root, std::chrono::seconds(20)));
    } else {
      const auto embedded = Must(EmbeddedMetastore::Open(Must(OpenRocksStorage(folder_.path()))));
      connector_ = [embedded](Callback on_expired) { return embedded->Connect(std::move(on_expired)); };
    }
    store = Connect();
  }

  // Each failed try has waited for the server.
  std::shared_ptr<Metastore> Connect() const {
    for (int tries = 0; tries < 40; ++tries) {
      if (auto session = connector_([] {}); session.ok()) return *session;
    }
    return Must(connector_([] {}));
  }

  std::optional<Node> Get(const std::string& path) const { return Must(store->Get(path, nullptr)); }
  Code Try(const std::vector<Op>& ops) const { return store->Multi(ops).code(); }

 private:
  TempDir folder_;
  Connector connector_;

 protected:
  std::shared_ptr<Metastore> store;
};

TEST_P(MetastoreTest, EachSetAdvancesTheVersion) {
  const std::string bytes("a\0\xff", 3);
  EXPECT_FALSE(Get("/a"));
  Must(store->Multi({Op::Create("/a", bytes)}));
  EXPECT_EQ(Get("/a")->data, bytes);
  EXPECT_EQ(Get("/a")->version, 0);
  Must(store->Multi({Op::Set("/a", "b", 0), Op::Set("/a", "", 1), Op::Create("/a/child"), Op::Check("/a", 2)}));
  EXPECT_EQ(Get("/a")->data, "");
  EXPECT_EQ(Get("/a")->version, 2);
}

TEST_P(MetastoreTest, FailedConditionUndoesTheWholeTransaction) {
  Must(store->Multi(
      {Op::Create("/a", "old"), Op::Create("/a/child"), Op::Create("/doomed"), Op::CreateEphemeral("/e", "")}));
  for (const Op& bad :
       {Op::Create("/a"), Op::Create("/absent/child"), Op::Create("/e/child"), Op::Set("/a", "", 7),
        Op::Set("/absent", ""), Op::Delete("/absent"), Op::Delete("/a"), Op::Check("/absent"), Op::Check("/a", 0)}) {
    EXPECT_THAT(store->Multi({Op::Set("/a", "new"), Op::Create("/b"), Op::Delete("/doomed"), bad}),
                FailsWith(Code::kConflict, bad.path));
    EXPECT_EQ(Get("/a")->data, "old");
    EXPECT_EQ(Get("/a")->version, 0);
    EXPECT_FALSE(Get("/b"));
    EXPECT_TRUE(Get("/doomed"));
  }
}

TEST_P(MetastoreTest, ListsOnlyChildrenInOrder) {
  Must(store->Multi({Op::Create("/p"), Op::Create("/p/b"), Op::Create("/p/a"), Op::Create("/p/a/deep"),
                     Op::Create("/p/a-1"), Op::Create("/p/a0"), Op::Create("/p2")}));
  EXPECT_THAT(Must(store->List("/p", nullptr)), ElementsAre("a", "a-1", "a0", "b"));
  EXPECT_THAT(Must(store->List("/absent", nullptr)), IsEmpty());
}

TEST_P(MetastoreTest, ReadsManyNodesInOrder) {
  std::vector<Op> creates;
  std::vector<std::string> paths;
  for (int i = 0; i < 700; ++i) {
    paths.push_back(fmt::format("/n{}", i));
    if (i % 3 != 0) creates.push_back(Op::Create(paths.back(), paths.back()));
  }
  Must(store->Multi(creates));
  const auto nodes = Must(store->GetMany(paths));
  ASSERT_EQ(nodes.size(), paths.size());
  for (size_t i = 0; i < paths.size(); ++i)
    EXPECT_EQ(nodes[i].value_or(Node{"none"}).data, i % 3 != 0 ? paths[i] : "none");
}

TEST_P(MetastoreTest, WatchOnANodeFiresForEachKindOfChange) {
  const Alarm alarm;
  for (const Op& change : {Op::Create("/a"), Op::Set("/a", "x"), Op::Delete("/a")}) {
    Must(store->Get("/a", alarm.watch()));
    EXPECT_FALSE(alarm.HasRung());
    Must(Connect()->Multi({change}));
    EXPECT_TRUE(alarm.Rings());
  }
}

TEST_P(MetastoreTest, WatchOnAListingFiresOnceHoweverOftenItWasSet) {
  const Alarm alarm;
  for (const Op& change : {Op::Create("/p"), Op::Create("/p/a"), Op::Delete("/p/a")}) {
    Must(store->List("/p", alarm.watch()));
    Must(store->List("/p", alarm.watch()));
    Must(store->Multi({change}));
    EXPECT_TRUE(alarm.Rings());
  }
  // Events arrive in order, so once a later one is here nothing more is coming.
  const Alarm later;
  Must(store->Get("/last", later.watch()));
  Must(store->Multi({Op::Create("/p/b"), Op::Create("/last")}));
  EXPECT_TRUE(later.Rings());
  EXPECT_FALSE(alarm.HasRung());
}

TEST_P(MetastoreTest, EphemeralNodeGoesWithItsSession) {
  auto other = Connect();
  Must(other->Multi({Op::Create("/p"), Op::CreateEphemeral("/p/seat", "")}));
  EXPECT_EQ(Try({Op::CreateEphemeral("/p/seat", "")}), Code::kConflict);
  const Alarm alarm;
  EXPECT_THAT(Must(store->List("/p", alarm.watch())), ElementsAre("seat"));
  other.reset();
  EXPECT_TRUE(alarm.Rings());
  EXPECT_THAT(Must(store->List("/p", nullptr)), IsEmpty());
}

TEST_P(MetastoreTest, OversizedTransactionIsRefusedBeforeItIsSent) {
  EXPECT_EQ(Try({Op::Create("/big", std::string(kMaxTransactionBytes + 1, 'x'))}), Code::kTooLarge);
  EXPECT_EQ(Try({Op::Create("/big", std::string(kMaxTransactionBytes - 1000, 'x'))}), Code::kOk);
  EXPECT_EQ(Get("/big")->data.size(), kMaxTransactionBytes - 1000);
}

INSTANTIATE_TEST_SUITE_P(Both, MetastoreTest, testing::Values("Embedded", "ZooKeeper"),
                         [](const auto& store) { return store.param; });

TEST(EmbeddedMetastoreTest, KeepsPersistentNodesAcrossRestarts) {
  const TempDir folder;
  const auto open = [&] { return Must(EmbeddedMetastore::Open(Must(OpenRocksStorage(folder.path()))))->Connect({}); };
  auto store = open();
  Must(store->Multi({Op::Create("/a"), Op::Create("/gone"), Op::CreateEphemeral("/e", "")}));
  Must(store->Multi({Op::Set("/a", "x:y"), Op::Delete("/gone")}));
  EXPECT_THAT(OpenRocksStorage(folder.path()), FailsWith(Code::kIo, "another tamp"));
  store.reset();
  const auto nodes = Must(open()->GetMany({"/a", "/gone", "/e"}));
  EXPECT_EQ(nodes[0]->data, "x:y");
  EXPECT_EQ(nodes[0]->version, 1);
  EXPECT_FALSE(nodes[1]);
  EXPECT_FALSE(nodes[2]);
}

class ZooKeeperSessionTest : public testing::Test {
 protected:
  std::shared_ptr<Metastore> Connect(const Callback& on_expired = [] {}) const {
    const Connector connect = Must(ZooKeeperConnector(server_.address(), std::chrono::seconds(4)));
    for (int tries = 0; tries < 40; ++tries) {
      if (auto session = connect(on_expired); session.ok()) return *session;
    }
    return Must(connect(on_expired));
  }

 private:
  Service server_{"zookeeper"};
};

TEST_F(ZooKeeperSessionTest, TransactionWithAnImpossiblePathIsRefused) {
  for (const char* path : {"/a//b", "/a/", "/..", "/line\nbreak"}) {
    EXPECT_EQ(Connect()->Multi({Op::Create(path), Op::Create("/b"), Op::Create("/c")}).code(), Code::kInvalid) << path;
  }
}

TEST_F(ZooKeeperSessionTest, TransactionOnAnExpiredSessionFailsCleanly) {
  const pid_t sleeper = fork();
  if (sleeper == 0) {
    const Alarm expiry;
    const auto store = Connect(*expiry.watch());
    const bool slept = store->Multi({Op::CreateEphemeral("/seat", "")}).ok() && raise(SIGSTOP) == 0 && expiry.Rings();
    const Status outcome = store->Multi({Op::Create("/a"), Op::Create("/b"), Op::Create("/c")});
    _exit(slept && outcome.code() == Code::kUnavailable ? 0 : 1);
  }
  int status = 0;
  waitpid(sleeper, &status, WUNTRACED);
  ASSERT_TRUE(WIFSTOPPED(status));
  const Alarm unseated;
  const auto observer = Connect();
  EXPECT_TRUE(!Must(observer->Get("/seat", unseated.watch())) || unseated.Rings());
  kill(sleeper, SIGCONT);
  waitpid(sleeper, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(ZooKeeperAddressTest, BadOneIsRefused) {
  for (const char* address : {"", "host", "host:0", "host:2181,", ":2181", "host:2181/a//b", "host:2181/.."}) {
    EXPECT_EQ(ZooKeeperConnector(address, Millis(1000)).status().code(), Code::kInvalid) << address;
  }
}

}  // namespace
}  // namespace tamp::test
