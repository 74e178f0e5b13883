#include <gmock/gmock.h>

#include <future>
#include <latch>
#include <mutex>
#include <random>
#include <thread>

#include "tests/unit/stream_ingest/fixture.h"

namespace tamp::test {
namespace {

constexpr int kKeys = 40;
constexpr int kPartitions = 8;

// Each round adds one to each key of a partition, so a row that the index misjudges shows in a sum.
class StreamPartitionsTest : public testing::Test {
 protected:
  // Gives whether the attempt succeeded.
  bool AddOnes(int32_t partition, bool commits, const std::function<void()>& meanwhile = [] {}) {
    FakeLog log;
    for (int key = 0; key < kKeys; ++key) {
      log.AddValues({fmt::format(R"({{"k": {}, "v": 1, "n": 1}})", key * kPartitions + partition)});
    }
    log.on_record = [&](int64_t offset) {
      if (offset == kKeys / 2) meanwhile();
    };
    std::unique_lock lock(mutex_);
    WorkOrder order = table_.Order({"events", partition, log.offsets});
    order.keys.partitions = {{partition, order.keys.Of(partition)}};  // As the leader gives it.
    lock.unlock();
    const Result<Proposal> proposal = table_.Execute(order, log);
    lock.lock();
    if (proposal.ok() && commits) table_.Accept(order.attempt_id, *proposal);
    return proposal.ok();
  }

  void ExpectEverySum(int partitions, int sum) {
    EXPECT_THAT(table_.LiveRows(), testing::AllOf(testing::SizeIs(partitions * kKeys),
                                                  testing::Each(testing::EndsWith(fmt::format(",1,{}", sum)))));
  }

  std::mutex mutex_;
  StreamedTable table_{StreamTable({"k:INT", "v:LONG", "n:LONG"}, {}, R"({"upsertConfig": {"mode": "PARTIAL",
      "comparisonColumns": ["v"], "partialUpsertStrategies": {"n": "INCREMENT"}},
      "tableIndexConfig": {"segmentPartitionConfig": {"columnPartitionMap": {
          "k": {"functionName": "Modulo", "numPartitions": 8}}}}})")};
};

TEST_F(StreamPartitionsTest, AreReadAtOnceAndKeepTheirIndexWarm) {
  for (int round = 0; round < 3; ++round) {
    // Neither read gets past its middle until the other is there too.
    std::latch both_reading(2);
    const auto meet = [&] { both_reading.arrive_and_wait(); };
    auto other = std::async(std::launch::async, [&] { return AddOnes(1, /*commits=*/true, meet); });
    EXPECT_TRUE(AddOnes(0, /*commits=*/true, meet));
    EXPECT_TRUE(other.get());
  }
  ExpectEverySum(2, 3);
  EXPECT_EQ(table_.rows_indexed_again, 0);
}

TEST_F(StreamPartitionsTest, TakeTurnsWithUploadsAndKeepTheirIndexWarm) {
  std::string ones = "k,v,n\n";
  for (int key = 0; key < kKeys; ++key)
    ones += fmt::format("{},1,1\n{},1,1\n", key * kPartitions, key * kPartitions + 1);
  for (int round = 0; round < 3; ++round) {
    table_.Upload(ones);
    for (const int32_t partition : {0, 1}) EXPECT_TRUE(AddOnes(partition, /*commits=*/true));
  }
  ExpectEverySum(2, 6);
  EXPECT_EQ(table_.rows_indexed_again, 0);
}

TEST_F(StreamPartitionsTest, StayExactThroughLostAttemptsAndAWipedDisk) {
  constexpr int kRounds = 12;
  const auto read = [this](int32_t partition) {
    std::mt19937 random(partition);
    for (int committed = 0, attempts = 0; committed < kRounds && attempts < 10 * kRounds; ++attempts) {
      const bool commits = random() % 4 > 0;
      const auto wipe = [&, wipes = random() % 16 == 0]() mutable {
        std::error_code ignored;
        if (std::exchange(wipes, false)) std::filesystem::remove_all(table_.index_folder(), ignored);
      };
      if (AddOnes(partition, commits, wipe) && commits) ++committed;
    }
  };
  std::vector<std::jthread> readers;
  readers.reserve(kPartitions);
  for (int32_t partition = 0; partition < kPartitions; ++partition) readers.emplace_back(read, partition);
  readers.clear();

  ExpectEverySum(kPartitions, kRounds);
  EXPECT_GT(table_.rows_indexed_again, 0);
}

}  // namespace
}  // namespace tamp::test
