#include <algorithm>
#include <random>

#include "common/base/json.h"
#include "common/columnar/segment_reader.h"
#include "plugins/stream_join/plugin.h"
#include "plugins/stream_join/state.h"
#include "tests/support/files.h"
#include "tests/unit/columnar/tables.h"
#include "tests/unit/stream_join/memory_kafka.h"

namespace tamp::stream_join {
namespace {

using test::Lines;
using test::Must;

constexpr int64_t kStart = 1'772'323'200'000;
constexpr int64_t kWindow = 5000;
constexpr int64_t kGrace = 3000;
constexpr BySide<const char*> kTopics{"l", "r"};

// The leader's part and the minions', around the real generator and executor.
class JoinedTable {
 public:
  explicit JoinedTable(const std::string& join_type) {
    const Json block{{"broker.list", "fake.invalid:9092"},
                     {"left.topic", "l"},
                     {"right.topic", "r"},
                     {"changelog.topic", "log"},
                     {"joinType", join_type},
                     {"windowPeriod", "5s"},
                     {"gracePeriod", "3s"},
                     {"commitInterval", "0s"}};
    const Json config{{"task", {{"taskTypeConfigsMap", {{kTaskType, block}}}}},
                      {"tableIndexConfig", {{"nullHandlingEnabled", true}}}};
    table.definition = test::MakeTable({"l:LONG", "r:LONG", "__header$l:LONG", "__header$r:LONG"}, DumpJson(config));
    for (const Side side : kSides) {
      kafka.logs[kTopics[side]] = {};
      table.streams.positions[kTopics[side]][0] = {};
    }
  }

  void Send(Side side, int64_t time, std::optional<std::string> key) {
    std::vector<test::MemoryRecord>& records = kafka.logs[kTopics[side]].records;
    const std::string offset = std::to_string(records.size());
    records.push_back({kStart + time,
                       std::move(key),
                       fmt::format(R"({{"{}": {}}})", kTopics[side], offset),
                       {{kTopics[side], offset}}});
  }

  std::optional<WorkOrder> NextOrder() {
    StreamViews views;
    for (const Side side : kSides) views[kTopics[side]][0] = {{0, std::ssize(kafka.logs[kTopics[side]].records)}};
    const Plan plan = Must(plugin_->Generate({table, table.config().tasks.at(kTaskType), {}, {}, now, false, &views}));
    if (plan.subtasks.empty()) return std::nullopt;
    return WorkOrder{.table_root = "t-0",
                     .definition = table.definition,
                     .configs = plan.subtasks[0].configs,
                     .reads = plan.subtasks[0].reads};
  }

  Result<Proposal> Attempt(WorkOrder order, int minion = 0) {
    order.attempt_id = fmt::format("a{}", ++attempts_);
    const std::atomic<bool> cancelled = false;
    return plugin_->Execute(order, {.store = *store_,
                                    .memory_bytes = memory_bytes,
                                    .cancelled = cancelled,
                                    .streams = &kafka,
                                    .local_dir = Disk(minion)});
  }

  void Commit(const Proposal& proposal) {
    for (const StreamProgress& progress : proposal.progress) {
      table.streams.positions[progress.topic][0] = {progress.next_offset, progress.last_record, now};
    }
    table.plugin_state[kTaskType] = proposal.plugin_state;
    for (const Segment& segment : proposal.added) {
      std::ranges::move(Must(test::RowsOf(*Must(OpenSegment(*store_, "t-0", segment, table.definition)))),
                        std::back_inserter(rows));
    }
    ++origins[proposal.result.at("store")];
  }

  // Gives the number of subtasks that it took.
  int Settle() {
    int subtasks = 0;
    for (auto order = NextOrder(); order && subtasks < 1000; order = NextOrder(), ++subtasks)
      Commit(Must(Attempt(*order)));
    return subtasks;
  }

  std::filesystem::path Disk(int minion) const { return folder_.path() / std::to_string(minion); }
  JoinState State() const { return Must(ReadState(table.plugin_state.at(kTaskType).at(StateKey(0)))); }

  test::MemoryKafka kafka;
  TableState table;
  Instant now = FromEpochMs(kStart);
  int64_t memory_bytes = 8 << 20;
  Lines rows;
  std::map<std::string, int> origins;

 private:
  test::TempDir folder_;
  std::shared_ptr<DeepStore> store_ = Must(OpenDeepStore((folder_.path() / "store").string()));
  std::shared_ptr<const TaskPlugin> plugin_ = MakePlugin();
  int attempts_ = 0;
};

// Every pair, tried.
Lines ModelRows(const std::vector<test::MemoryRecord>& left, const std::vector<test::MemoryRecord>& right,
                const std::string& join_type) {
  Lines rows;
  std::vector<bool> right_matched(right.size());
  int64_t left_clock = 0;
  for (size_t l = 0; l < left.size(); ++l) {
    left_clock = std::max(left_clock, left[l].time);
    int64_t right_clock = 0;
    const size_t before = rows.size();
    for (size_t r = 0; r < right.size(); ++r) {
      right_clock = std::max(right_clock, right[r].time);
      if (std::abs(left[l].time - right[r].time) > kWindow || !left[l].key || left[l].key != right[r].key) continue;
      if (right_clock > left[l].time + kWindow + kGrace || left_clock > right[r].time + kWindow + kGrace) continue;
      rows.push_back(fmt::format("{0},{1},{0},{1}", l, r));
      right_matched[r] = true;
    }
    if (rows.size() == before && join_type != "inner") rows.push_back(fmt::format("{0},null,{0},null", l));
  }
  for (size_t r = 0; r < right.size(); ++r) {
    if (!right_matched[r] && join_type == "outer") rows.push_back(fmt::format("null,{0},null,{0}", r));
  }
  std::ranges::sort(rows);
  return rows;
}

class JoinModelTest : public testing::TestWithParam<int> {
 protected:
  int Below(int bound) { return std::uniform_int_distribution(0, bound - 1)(random); }

  void SendSome(Side side) {
    for (int count = Below(120); count > 0; --count) {
      times[side] += Below(20) == 0 ? 1000 : 0;
      const int64_t delay = int64_t{1000} * Below(Below(10) == 0 ? 20 : 4);
      joined.Send(side, times[side] - delay, Below(50) == 0 ? std::nullopt : std::optional(std::to_string(Below(80))));
    }
  }

  void Harm() {
    std::vector<test::MemoryRecord>& changelog = joined.kafka.logs["log"].records;
    if (Below(8) == 0) std::filesystem::remove_all(joined.Disk(Below(3)));
    // A minion that woke up late, and a message that was sent twice.
    if (Below(4) == 0 && !orders.empty())
      std::ignore = joined.Attempt(orders[Below(static_cast<int>(orders.size()))], Below(3));
    if (Below(4) == 0 && !changelog.empty())
      changelog.push_back(changelog[changelog.size() - 1 - Below(std::min(300, static_cast<int>(changelog.size())))]);
  }

  void RunOneAttempt() {
    const std::optional<WorkOrder> order = joined.NextOrder();
    if (!order) return;
    orders.push_back(*order);
    joined.memory_bytes = Below(3) == 0 ? 100 << 10 : 8 << 20;
    joined.kafka.writes_until_failure = Below(6) == 0 ? Below(50) : -1;
    const Proposal proposal = Must(joined.Attempt(*order, Below(3)));
    joined.kafka.writes_until_failure = -1;
    if (!proposal.outage && Below(6) != 0) joined.Commit(proposal);
  }

  std::mt19937 random{static_cast<unsigned>(GetParam())};
  std::string join_type = std::array{"outer", "left", "inner"}.at(GetParam() % 3);
  JoinedTable joined{join_type};
  BySide<int64_t> times;
  std::vector<WorkOrder> orders;
};

TEST_P(JoinModelTest, TheRowsAreTheModelsWhateverBecomesOfAttempts) {
  for (int round = 0; round < 50; ++round) {
    for (const Side side : kSides) SendSome(side);
    Harm();
    RunOneAttempt();
  }
  for (const Side side : kSides) joined.Send(side, 1'000'000'000, std::nullopt);
  joined.Settle();

  std::ranges::sort(joined.rows);
  EXPECT_EQ(joined.rows, ModelRows(joined.kafka.logs["l"].records, joined.kafka.logs["r"].records, join_type));
  EXPECT_EQ(joined.State().contents, Contents());
  EXPECT_GT(joined.kafka.logs["log"].first, 0);
  for (const char* origin : {"kept", "caught up", "rebuilt"}) EXPECT_GT(joined.origins[origin], 0) << origin;
}

INSTANTIATE_TEST_SUITE_P(Seed, JoinModelTest, testing::Range(0, 6));

TEST(JoinIdlenessTest, ASilentTopicFollowsTheOtherAfterTheIdlePeriod) {
  JoinedTable joined("left");
  joined.Send(Side::kLeft, 0, "a");
  joined.Settle();
  joined.now += std::chrono::seconds(5);
  joined.Send(Side::kLeft, 60'000, "b");
  joined.Settle();
  joined.now += std::chrono::seconds(5);
  joined.Settle();
  EXPECT_THAT(joined.rows, testing::IsEmpty());  // The later time has stood for only half the period.
  joined.now += std::chrono::seconds(10);
  joined.Settle();
  EXPECT_THAT(joined.rows, testing::ElementsAre("0,null,0,null"));
  joined.now += std::chrono::hours(1);
  EXPECT_EQ(joined.Settle(), 0);
}

TEST(JoinIdlenessTest, ATopicThatIsOnlyBehindIsWaitedFor) {
  JoinedTable joined("inner");
  joined.Send(Side::kLeft, 0, "a");
  joined.Send(Side::kLeft, 60'000, "b");
  joined.Settle();
  joined.now += std::chrono::minutes(1);
  const WorkOrder to_close_windows = joined.NextOrder().value_or(WorkOrder());
  joined.Send(Side::kRight, 0, "a");
  joined.Commit(Must(joined.Attempt(to_close_windows)));
  joined.Settle();
  EXPECT_THAT(joined.rows, testing::ElementsAre("0,0,0,0"));
}

TEST(JoinRestoreTest, AChangelogThatLacksARecordIsNoticed) {
  JoinedTable joined("outer");
  for (const char* key : {"a", "b", "c"}) joined.Send(Side::kLeft, 0, key);
  joined.Settle();
  joined.kafka.logs["log"].records[1] = joined.kafka.logs["log"].records[0];
  joined.Send(Side::kRight, 0, "b");
  EXPECT_THAT(joined.Attempt(joined.NextOrder().value_or(WorkOrder()), 1),
              test::FailsWith(Code::kCorrupt, "lacks some"));
}

TEST(JoinStateTest, KeepsItsFormat) {
  const std::string stored =
      R"({"formatVersion":1,"partitions":2,"lists":3,"waitingRecords":4,"checksum":18446744073709551615,)"
      R"("changelog":{"topic":"log","startOffset":5,"endOffset":9,"attempt":"a1","records":3},"stoppedShort":true,"minion":"m",)"
      R"("left":{"topic":"l","clockMs":70,"oldestMs":60},"right":{"topic":"r","clockMs":-1,"behindMs":70,"behindSinceMs":8}})";
  const JoinState state{{"l", "r"},
                        2,
                        {70, kNoClock},
                        Lead{Side::kRight, 70, FromEpochMs(8)},
                        {60, std::nullopt},
                        {3, 4, UINT64_MAX},
                        {"log", {5, 9}, "a1", 3},
                        true,
                        "m"};
  EXPECT_EQ(Must(ReadState(stored)), state);
  EXPECT_EQ(Must(ReadState(WriteState(state))), state);
  EXPECT_EQ(ReadState(R"({"formatVersion":2})").status().code(), Code::kNewerFormat);
}

}  // namespace
}  // namespace tamp::stream_join
