#include <fstream>
#include <random>

#include "common/base/json.h"
#include "common/catalog/layout.h"
#include "tests/cluster/orders.h"

namespace tamp::test {
namespace {

using controller::TaskState;
using std::chrono::seconds;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Optional;

constexpr const char* kAddress = "kafka:9092";
constexpr const char* kIngest = "StreamIngestTask";

// `orders` as an upsert table that reads a topic of three partitions.
class StreamsTest : public OrdersTest {
 protected:
  StreamsTest() {
    for (int partition = 0; partition < kOrderPartitions; ++partition) broker.log[partition] = {};
  }

  void CreateFromTopic(const std::string& start = "smallest", const std::string& patch = "{}") {
    Json config = Must(ParseJson(patch));
    config["tableIndexConfig"]["streamConfigs"] = {{"streamType", "kafka"},
                                                   {"stream.kafka.topic.name", "orders"},
                                                   {"stream.kafka.broker.list", kAddress},
                                                   {"stream.kafka.decoder.class.name", "JSONMessageDecoder"},
                                                   {"stream.kafka.consumer.prop.auto.offset.reset", start},
                                                   {"stream.commit.interval", "2s"}};
    Create(DumpJson(config));
    Settle();
  }

  // A new key each time, so that a lost record lowers the count.
  void Produce(int32_t partition, int records) {
    for (int i = 0; i < records; ++i) {
      const Order& row =
          produced.emplace_back(Order{.id = std::ssize(produced) * kOrderPartitions + partition, .version = 1});
      const Json value{{"id", row.id},  {"version", 1}, {"amount", 0},
                       {"gone", false}, {"serial", 0},  {"ts", EpochMs(row.time)}};
      broker.log.at(partition).push_back({simulation.now(), DumpJson(value)});
    }
  }

  // Nothing was read twice either, as a second copy would be stored too.
  void ExpectAllOnce() {
    simulation.RunUntil([&] { return count() == std::ssize(produced); });
    Settle();
    EXPECT_EQ(Visible(), produced);
    int64_t stored = 0;
    for (const auto& [id, partition] : orders().keys.partitions) stored += partition.next_row_id();
    EXPECT_EQ(stored, std::ssize(produced));
  }

  std::vector<const Subtask*> Subtasks(const std::function<bool(const Subtask&)>& wanted) {
    std::vector<const Subtask*> found;
    for (const auto& [name, task] : leader().queue.tasks()) {
      std::ranges::copy_if(task.subtasks, std::back_inserter(found),
                           [&](const Subtask* each) { return wanted(*each); });
    }
    return found;
  }

  std::vector<const Subtask*> Troubled() {
    return Subtasks([](const Subtask& subtask) {
      return subtask.attempts > 1 || subtask.retry_at || subtask.state == SubtaskState::kFailed;
    });
  }

  int64_t Paused() { return leader().streams.PausedPartitions(target); }
  health::State State() { return leader().health.monitor().statuses().at(target).state; }

  SimulatedBroker& broker = kafka->brokers[kAddress];
  const health::Target target{health::Category::kBroker, kAddress};
  Orders produced;
};

TEST_F(StreamsTest, OutageHoldsTheTablesWorkAndNoOther) {
  CreateFromTopic();
  Produce(0, 3);
  ExpectAllOnce();
  Produce(0, 10);
  broker.records_until_down = 5;
  Settle();
  EXPECT_EQ(State(), health::State::kUnhealthy);
  EXPECT_EQ(count(), 7) << "it commits what it had read, which began with the last record again";
  EXPECT_EQ(Paused(), 3);

  const std::string merge = Start(kCompactMerge);
  Load({{March(1), "home", 1}});
  MergeAll();
  simulation.RunFor(std::chrono::hours(2));
  EXPECT_EQ(leader().queue.Unfinished(orders().root).size(), 2);
  EXPECT_THAT(leader().dispatcher.HoldOn(SubtaskOf(merge)), Optional(HasSubstr("BROKER kafka:9092 is unhealthy")));
  EXPECT_EQ(SubtaskOf(merge).attempts, 0);

  broker.down = false;
  simulation.RunFor(seconds(6));
  EXPECT_EQ(count(), 13);
  EXPECT_EQ(Finish(merge), TaskState::kCompleted);
  EXPECT_EQ(Paused(), 0);
  ExpectAllOnce();
  EXPECT_THAT(Troubled(), IsEmpty());
}

TEST_F(StreamsTest, PartitionWithNoLeaderIsPausedAloneUntilItsResumeSucceeds) {
  CreateFromTopic();
  broker.leaderless = {1};
  Produce(1, 4);
  for (int i = 0; i < 2; ++i) {
    Produce(0, 1);
    Settle();
  }
  EXPECT_EQ(count(), 2);
  EXPECT_EQ(State(), health::State::kHealthy);
  EXPECT_EQ(Paused(), 1);
  RunTask(kCompactMerge);
  EXPECT_EQ(orders().segments.size(), 1);

  MinionProcess& minion = minions.front();
  FreezeAfterNextAttempt(minion);
  broker.leaderless.clear();
  simulation.RunUntil([&] { return minion.frozen; });
  Settle();
  EXPECT_EQ(Paused(), 1);
  minion.frozen = false;
  ExpectAllOnce();
  EXPECT_EQ(Paused(), 0);
  EXPECT_THAT(Troubled(), IsEmpty());
}

TEST_F(StreamsTest, AMinionsFailureAtABrokenDeepStoreHoldsTheWorkUntilItIsBack) {
  CreateFromTopic();
  const std::filesystem::path deep = folder.path() / "deep";
  std::filesystem::rename(deep, folder.path() / "away");
  std::ofstream(deep) << "a file, in which nothing can be stored";
  Produce(0, 3);
  simulation.RunFor(seconds(60));
  const std::vector<const Subtask*> waiting = leader().queue.Unfinished(orders().root);
  ASSERT_EQ(waiting.size(), 1);
  EXPECT_EQ(waiting[0]->attempts, 0);
  EXPECT_THAT(leader().dispatcher.HoldOn(*waiting[0]), Optional(HasSubstr("DEEP_STORE")));
  std::filesystem::remove(deep);
  std::filesystem::rename(folder.path() / "away", deep);
  ExpectAllOnce();
}

TEST_F(StreamsTest, NewLeaderProbesBeforeItDispatches) {
  CreateFromTopic();
  for (int i = 0; i < 2; ++i) {
    Produce(0, 1);
    Settle();
  }
  Kill(minions.front());
  const std::string merge = Start(kCompactMerge);
  Settle();
  Kill(controllers.front());
  broker.down = true;
  const MinionProcess& minion = StartMinion();
  StartController();
  simulation.RunFor(seconds(30));
  EXPECT_EQ(minion.attempts, 0);
  broker.down = false;
  EXPECT_EQ(Finish(merge), TaskState::kCompleted);
}

TEST_F(StreamsTest, WithTheMonitorOffABrokerErrorIsAFailure) {
  Must(leader().admin.SetClusterConfig({{"health.monitor.enabled", "false"}}));
  CreateFromTopic();
  Produce(0, 10);
  broker.records_until_down = 5;
  simulation.RunFor(seconds(20));
  EXPECT_EQ(Subtasks([](const Subtask& subtask) { return subtask.state == SubtaskState::kFailed; }).size(), 1);
  EXPECT_EQ(Paused(), 0);
  EXPECT_EQ(count(), 0);
  broker.down = false;
  ExpectAllOnce();
}

TEST_F(StreamsTest, LargestMeansWhenTheTableWasCreatedThoughTheBrokerWasDown) {
  Produce(0, 5);
  produced.clear();
  simulation.RunFor(seconds(1));
  broker.down = true;
  CreateFromTopic("largest");
  Produce(1, 2);
  simulation.RunFor(seconds(60));
  broker.down = false;
  ExpectAllOnce();
}

TEST_F(StreamsTest, PauseWindsDownTheRunningSubtaskAndOutlivesTheLeader) {
  CreateFromTopic();
  MinionProcess& minion = minions.front();
  FreezeAfterNextAttempt(minion);
  Produce(0, 2);
  simulation.RunUntil([&] { return minion.frozen; });
  Must(leader().consumption.Pause(orders(), "upgrade"));
  Settle();
  const Subtask running = *leader().queue.Unfinished(orders().root).at(0);
  const std::string node = layout::WindDown(running.minion_session, running.attempt_id);
  const auto metastore = simulation.metastore().Connect({});
  EXPECT_TRUE(Must(metastore->Get(node, nullptr)));
  Kill(controllers.front());
  StartController();
  minion.frozen = false;
  Produce(0, 3);
  simulation.RunFor(seconds(30));
  EXPECT_FALSE(Must(metastore->Get(node, nullptr)));
  EXPECT_EQ(count(), 2);
  Must(leader().consumption.Resume(orders(), {}, ""));
  ExpectAllOnce();
}

TEST_F(StreamsTest, MovingAPartitionRefusesTheReadThatWasUnderWay) {
  CreateFromTopic();
  MinionProcess& minion = minions.front();
  FreezeAfterNextAttempt(minion);
  Produce(0, 5);
  simulation.RunUntil([&] { return minion.frozen; });
  EXPECT_THAT(leader().consumption.Resume(orders(), {.offset = 3, .partitions = {0}}, ""),
              FailsWith(Code::kConflict, "pause the table"));
  Must(leader().consumption.Pause(orders(), ""));
  EXPECT_THAT(leader().consumption.Resume(orders(), {.offset = 6, .partitions = {0}}, ""),
              FailsWith(Code::kInvalid, "ends at offset 5"));
  Must(leader().consumption.Resume(orders(), {.offset = 3, .partitions = {0}}, ""));
  minion.frozen = false;
  produced.erase(produced.begin(), produced.begin() + 3);
  ExpectAllOnce();
}

TEST_F(StreamsTest, OneMinionReadsUpToSixPartitionsOfAnUpsertTableAtOnce) {
  constexpr int kPartitions = 8;
  while (!minions.empty()) Kill(minions.front());
  StartMinion("roomy", kUntaggedMinion, /*slots=*/kPartitions);
  simulation.RunFor(seconds(60));
  for (int partition = 0; partition < kPartitions; ++partition) broker.log[partition] = {};
  CreateFromTopic("smallest", R"({"tableIndexConfig": {"segmentPartitionConfig": {"columnPartitionMap":
                                     {"id": {"numPartitions": 8}}}}})");
  for (int partition = 0; partition < kPartitions; ++partition) Produce(partition, 1);

  size_t most_running = 0;
  simulation.RunUntil([&] {
    const auto running = Subtasks([](const Subtask& subtask) { return subtask.state == SubtaskState::kRunning; });
    most_running = std::max(most_running, running.size());
    return count() == kPartitions;
  });

  EXPECT_EQ(most_running, 6);
}

TEST_F(StreamsTest, ChangedPartitionCountHaltsAnUpsertTable) {
  CreateFromTopic();
  Produce(0, 1);
  ExpectAllOnce();
  broker.log[3] = {};
  Produce(0, 1);
  Settle();
  EXPECT_EQ(count(), 1);
  EXPECT_THAT(leader().consumption.Resume(orders(), {}, ""),
              FailsWith(Code::kConflict, "4 partition(s), but the table's keys are spread over 3"));
}

TEST_F(StreamsTest, TopicThatWasSeenGoneIsReadOnOnlyIfItIsTheSame) {
  Produce(1, 3);
  simulation.RunFor(seconds(1));
  CreateFromTopic("largest");
  produced.clear();
  Produce(0, 2);
  ExpectAllOnce();
  const auto log = std::exchange(broker.log, {});
  Settle();
  broker.log = log;
  Produce(0, 1);
  ExpectAllOnce();
  // Nothing was ever read from partition 1, so nothing shows that its three records are the old ones.
  const StreamPosition& position = *orders().streams.Find("orders", 1);
  EXPECT_EQ(position.halt.value_or(Halt()).cause, HaltCause::kTopicReplaced);

  const StreamSeek smallest{StreamSeek::Kind::kSmallest, simulation.now()};
  Must(leader().consumption.Pause(orders(), ""));
  EXPECT_THAT(leader().consumption.Resume(orders(), {.seek = smallest}, ""),
              FailsWith(Code::kConflict, "only partition 1 of orders"));
  Must(leader().consumption.Resume(orders(), {.seek = smallest, .partitions = {1}}, ""));
  Settle();
  EXPECT_EQ(count(), 6);
}

TEST_F(StreamsTest, EmptyUpsertTableTakesOnATopicWithFewerPartitions) {
  CreateFromTopic();
  broker.log.erase(2);
  Settle();
  for (int i = 0; i < 2; ++i) {
    Produce(i, 2);
    ExpectAllOnce();
  }
}

TEST_F(StreamsTest, OutageThatOnlyOneMinionMeetsHoldsNoOtherWork) {
  CreateFromTopic();
  Produce(0, 1);
  ExpectAllOnce();
  minions.front().after_work = [](Result<Proposal>& result) {
    const StreamProgress unmoved{.topic = "orders", .next_offset = 1};
    result = Proposal{.progress = {unmoved}, .outage = Outage{kAddress, "orders", 0, true, "no route"}};
  };
  Produce(0, 1);
  simulation.RunUntil([&] { return !Troubled().empty() || State() != health::State::kHealthy; });
  EXPECT_EQ(State(), health::State::kHealthy);
  EXPECT_THAT(Troubled().at(0)->info, HasSubstr("no route"));
  StartMinion();
  ExpectAllOnce();
}

TEST_F(StreamsTest, FewFinishedTasksStayListed) {
  CreateFromTopic("smallest", R"({"upsertConfig": null, "task": null})");
  for (int i = 0; i < 110; ++i) {
    Produce(0, 1);
    simulation.RunFor(seconds(3));
  }
  EXPECT_EQ(Subtasks([](const Subtask& subtask) { return subtask.task.type == kIngest; }).size(), 100);
  EXPECT_EQ(Visible(), produced);
}

class StreamFaultsTest : public StreamsTest, public testing::WithParamInterface<int> {};

TEST_P(StreamFaultsTest, EveryRecordArrivesOnce) {
  std::mt19937 random(GetParam());
  Must(leader().admin.SetClusterConfig({{"StreamIngestTask.maxAttemptsPerTask", "100"}}));
  CreateFromTopic();
  StartMinion();
  for (int step = 0; step < 40; ++step) {
    Produce(static_cast<int32_t>(random() % kOrderPartitions), 1 + static_cast<int>(random() % 6));
    MinionProcess& minion = minions.front();
    switch (random() % 8) {
      case 0:
        broker.records_until_down = static_cast<int64_t>(random() % 5);
        break;
      case 1:
        broker.leaderless.insert(static_cast<int32_t>(random() % kOrderPartitions));
        break;
      case 2:
        FreezeAfterNextAttempt(minion);
        break;
      case 3:
        // It wakes with a proposal for work that has gone to another.
        minion.ExpireSession();
        simulation.RunFor(seconds(3));
        minion.frozen = false;
        break;
      case 4:
        Kill(minion);
        StartMinion();
        break;
      case 5:
        Kill(controllers.front());
        StartController().fault = [&random](const std::vector<Op>&) {
          return random() % 9 == 0 ? Fault::kLoseReply : Fault::kNone;
        };
        break;
      default:
        broker.down = false;
        broker.leaderless.clear();
    }
    simulation.RunFor(Millis(random() % 4000));
  }
  broker = {.log = broker.log};
  controllers.front().fault = [](const std::vector<Op>&) { return Fault::kNone; };
  for (MinionProcess& minion : minions) {
    minion.frozen = false;
    minion.after_work = [](Result<Proposal>&) {};
  }
  ExpectAllOnce();
  EXPECT_EQ(Paused(), 0);
}

INSTANTIATE_TEST_SUITE_P(Seed, StreamFaultsTest, testing::Range(0, 6));

}  // namespace
}  // namespace tamp::test
