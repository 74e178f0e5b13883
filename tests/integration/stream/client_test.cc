#include <gmock/gmock.h>

#include <csignal>
#include <thread>

#include "common/stream/kafka.h"
#include "tests/integration/stream/kafka_admin.h"
#include "tests/support/results.h"
#include "tests/support/service.h"

namespace tamp::stream {
namespace {

using test::FailsWith;
using test::IsOk;
using test::KafkaAdmin;
using test::Message;
using test::Must;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

constexpr Millis kLong = std::chrono::seconds(60);
constexpr Millis kShort{500};
constexpr Millis kTick{20};

void WaitUntil(const std::function<bool()>& condition) {
  for (const Deadline deadline(kLong); !condition(); std::this_thread::sleep_for(kTick)) {
    if (deadline.passed()) throw std::runtime_error("waited in vain");
  }
}

const test::Service& Broker() {
  static const test::Service broker("kafka", "KAFKA_PROPERTIES=log.cleaner.backoff.ms=100");
  return broker;
}

struct Reading {
  std::vector<Message> messages;
  std::vector<int64_t> offsets;
  Polled last;
};

Reading ReadToEnd(Reader& reader) {
  Reading reading;
  const auto keep = [&](const Record& record) {
    Message& message = reading.messages.emplace_back();
    message.value = record.value;
    message.key = record.key;
    message.time_ms = EpochMs(record.time.value_or(Instant()));
    for (const Header& header : record.headers) message.headers.emplace_back(header.name, header.value);
    reading.offsets.push_back(record.offset);
    return true;
  };
  for (const Deadline deadline(kLong); !reading.last.at_end && !reading.last.out_of_range;) {
    if (deadline.passed()) throw std::runtime_error("the end did not come");
    reading.last = Must(reader.Poll(kTick, keep));
  }
  return reading;
}

Status PollUntilItFails(Reader& reader) {
  Status status;
  WaitUntil([&] { return !(status = reader.Poll(kTick, [](const Record&) { return true; }).status()).ok(); });
  return status;
}

class KafkaClient : public testing::Test {
 protected:
  KafkaClient() {
    WaitUntil([&] { return !admin_.BrokerIds().empty(); });
  }

  std::shared_ptr<Cluster> Reach(const std::string& address, bool read_committed = false) {
    return clusters_->Get({.address = address, .read_committed = read_committed, .fetch_timeout = kLong});
  }
  Result<TopicInfo> Describe(Millis deadline = kLong) { return cluster_->Describe(topic_, {}, deadline); }
  void AwaitPartitions(size_t count) {
    WaitUntil([&] {
      const Result<TopicInfo> info = Describe();
      return info.ok() && info->size() == count &&
             std::ranges::all_of(*info, [](const auto& entry) { return entry.second.status.ok(); });
    });
  }
  void Create(const std::vector<int32_t>& brokers = {1}, const StringMap& config = {}) {
    admin_.CreateTopic(topic_, brokers, config);
    AwaitPartitions(brokers.size());
  }
  void Produce(size_t count, int32_t partition = 0) {
    admin_.Produce(topic_, std::vector<Message>(count, {.value = "v"}), partition);
  }
  std::unique_ptr<Reader> Open(int64_t offset, int32_t partition = 0, const ReadOptions& options = {}) {
    return Must(cluster_->Read(topic_, partition, offset, options));
  }

  std::string topic_ = testing::UnitTest::GetInstance()->current_test_info()->name();
  KafkaAdmin admin_{Broker().address()};
  std::shared_ptr<Clusters> clusters_ = MakeKafkaClusters();
  std::shared_ptr<Cluster> cluster_ = Reach(Broker().address());
};

TEST_F(KafkaClient, ReadsRecordsAsTheyWereWritten) {
  Create();
  const std::vector<Message> written = {{"value", "key", 1000, {{"a", "1"}, {"a", ""}, {"b", std::nullopt}}},
                                        {std::nullopt, "", 3000},
                                        {"", std::nullopt, 2000}};
  admin_.Produce(topic_, written);
  const Reading reading = ReadToEnd(*Open(0, 0, {.headers = true}));
  EXPECT_EQ(reading.messages, written);
  EXPECT_EQ(reading.last.position, 3);
  EXPECT_THAT(ReadToEnd(*Open(0)).messages.at(0).headers, IsEmpty());
}

TEST_F(KafkaClient, ReadsEveryCodec) {
  Create();
  const Message message{.value = std::string(1000, 'x'), .time_ms = 1};
  for (const char* codec : {"gzip", "snappy", "lz4", "zstd"}) {
    KafkaAdmin(Broker().address(), {{"compression.codec", codec}}).Produce(topic_, {message});
  }
  EXPECT_EQ(ReadToEnd(*Open(0)).messages, std::vector(4, message));
}

TEST_F(KafkaClient, DescribesOffsetsAndTimes) {
  Create({1, 1});
  admin_.Produce(topic_, {{.time_ms = 1000}, {.time_ms = 2000}, {.time_ms = 3000}});
  admin_.DeleteRecords(topic_, 1);
  const std::vector times = {FromEpochMs(0), FromEpochMs(2001), FromEpochMs(9000)};
  const TopicInfo info = Must(cluster_->Describe(topic_, times, kLong));
  EXPECT_EQ(info.at(0).offsets, (OffsetRange{1, 3}));
  EXPECT_THAT(info.at(0).offsets_at, ElementsAre(Pair(times[0], 1), Pair(times[1], 2), Pair(times[2], 3)));
  EXPECT_EQ(info.at(1).offsets, (OffsetRange{0, 0}));
  EXPECT_EQ(info.at(1).offsets_at.at(times[0]), 0);
}

TEST_F(KafkaClient, WarmClientsSeeATopicGrowGoAndComeBack) {
  EXPECT_THAT(Describe(), FailsWith(Code::kNotFound, topic_));
  Create();
  Produce(2);
  EXPECT_THAT(ReadToEnd(*Open(0)).offsets, ElementsAre(0, 1));
  EXPECT_THAT(cluster_->Read(topic_, 1, 0, {}), FailsWith(Code::kNotFound, "no partition 1"));
  EXPECT_TRUE(ReadToEnd(*Open(2)).last.at_end);

  admin_.GrowTopic(topic_, 2);
  AwaitPartitions(2);
  KafkaAdmin(Broker().address()).Produce(topic_, {{.value = "v"}}, 1);
  const std::unique_ptr<Reader> reader = Open(0, 1);
  EXPECT_THAT(ReadToEnd(*reader).offsets, ElementsAre(0));
  EXPECT_TRUE(ReadToEnd(*Open(2)).last.at_end);

  admin_.DeleteTopic(topic_);
  EXPECT_THAT(PollUntilItFails(*reader), FailsWith(Code::kNotFound, topic_));
  EXPECT_THAT(Describe(), FailsWith(Code::kNotFound, topic_));
  Create();
  KafkaAdmin(Broker().address()).Produce(topic_, {{.value = "v"}});
  EXPECT_EQ(Must(Describe()).at(0).offsets, (OffsetRange{0, 1}));
  EXPECT_THAT(ReadToEnd(*Open(0)).offsets, ElementsAre(0));
}

TEST_F(KafkaClient, ANewReadSeesNothingOfAnEarlierOne) {
  Create({1, 1});
  Produce(1000);
  Produce(3, 1);
  for (const int64_t stop : {500, 10, 999}) {
    std::unique_ptr<Reader> reader = Open(0);
    const auto until_stop = [&](const Record& record) { return record.offset < stop; };
    WaitUntil([&] { return Must(reader->Poll(kTick, until_stop)).position >= stop; });
    EXPECT_EQ(Must(reader->Poll(kTick, until_stop)).position, stop);
    reader.reset();
    EXPECT_THAT(ReadToEnd(*Open(1, 1)).offsets, ElementsAre(1, 2));
    EXPECT_THAT(ReadToEnd(*Open(998)).offsets, ElementsAre(998, 999));
    EXPECT_EQ(ReadToEnd(*Open(1000)).last.position, 1000);
  }
}

TEST_F(KafkaClient, ReportsOffsetsOutsideTheLogAndDoesNotReset) {
  Create();
  Produce(10);
  admin_.DeleteRecords(topic_, 5);
  for (const int64_t offset : {4, 11}) {
    const Reading reading = ReadToEnd(*Open(offset));
    EXPECT_TRUE(reading.last.out_of_range);
    EXPECT_EQ(reading.last.position, offset);
    EXPECT_THAT(reading.offsets, IsEmpty());
  }
  EXPECT_THAT(cluster_->Read(topic_, 0, -1, {}), FailsWith(Code::kInvalid, "-1"));
}

TEST_F(KafkaClient, PassesMarkersAndAbortedRecordsAndStopsAtAnOpenTransaction) {
  Create();
  const std::shared_ptr<Cluster> committed = Reach(Broker().address(), true);
  const auto end = [&] { return Must(committed->Describe(topic_, {}, kLong)).at(0).offsets.end; };
  const auto read = [&] { return ReadToEnd(*Must(committed->Read(topic_, 0, 0, {}))); };
  KafkaAdmin writer(Broker().address(), {{"transactional.id", topic_}});
  writer.Begin();
  writer.Produce(topic_, {{"a"}, {"b"}});
  writer.Commit();
  writer.Begin();
  writer.Produce(topic_, {{"c"}, {"d"}});
  EXPECT_EQ(Must(Describe()).at(0).offsets.end, 5);
  EXPECT_EQ(end(), 3);
  EXPECT_EQ(read().last.position, 3);

  writer.Abort();
  WaitUntil([&] { return end() == 6; });
  EXPECT_THAT(read().offsets, ElementsAre(0, 1));
  EXPECT_EQ(read().last.position, 6);
  EXPECT_THAT(ReadToEnd(*Open(0)).offsets, ElementsAre(0, 1, 3, 4));
}

TEST_F(KafkaClient, PassesCompactedGaps) {
  Create({1}, {{"cleanup.policy", "compact"}, {"segment.ms", "1000"}, {"min.cleanable.dirty.ratio", "0"}});
  admin_.Produce(topic_, {{"1", "a", 1000}, {"2", "b", 1000}, {"3", "b", 1000}});
  admin_.Produce(topic_, {{"4", "b", 1000}});
  admin_.Produce(topic_, {{"5", "c", 9000}});  // Its time closes the segment, which can then be compacted.
  WaitUntil([&] { return ReadToEnd(*Open(0)).offsets.size() == 3; });
  const Reading reading = ReadToEnd(*Open(1));
  EXPECT_THAT(reading.offsets, ElementsAre(3, 4));
  EXPECT_EQ(reading.last.position, 5);
}

TEST_F(KafkaClient, ReadsRecordsAndLogsThatAreLargerThanItsBuffer) {
  Create({1}, {{"max.message.bytes", "10000000"}});
  admin_.Produce(topic_, {{std::string(3 << 20, 'x')}});
  Produce(20'000);
  const Reading reading = ReadToEnd(*Open(0, 0, {.buffer_bytes = 1}));
  EXPECT_EQ(reading.messages.at(0).value.value_or("").size(), 3U << 20);
  EXPECT_EQ(reading.offsets.size(), 20'001U);
}

TEST_F(KafkaClient, AFrozenClusterIsUnavailableWhateverIsCached) {
  Create();
  Produce(1);
  std::unique_ptr<Reader> reader = Open(0);
  ReadToEnd(*reader);
  EXPECT_THAT(cluster_->Probe(kLong), IsOk());

  Broker().Signal(SIGSTOP);
  WaitUntil([&] { return !cluster_->Probe(kShort).ok(); });
  EXPECT_THAT(Describe(kShort), FailsWith(Code::kUnavailable, "no broker answers"));
  reader.reset();
  cluster_.reset();
  clusters_ = MakeKafkaClusters();  // Closing the old ones does not wait for the broker.
  Broker().Signal(SIGCONT);
  EXPECT_THAT(Reach(Broker().address())->Probe(kLong), IsOk());
}

TEST_F(KafkaClient, TheWrongProtocolIsNoOutage) {
  for (const StringMap& properties :
       {StringMap{{"security.protocol", "SSL"}}, StringMap{{"security.protocol", "SASL_PLAINTEXT"},
                                                           {"sasl.mechanism", "PLAIN"},
                                                           {"sasl.username", "u"},
                                                           {"sasl.password", "hunter2"}}}) {
    cluster_ = clusters_->Get({.address = Broker().address(), .properties = properties, .fetch_timeout = kLong});
    EXPECT_THAT(cluster_->Probe(kLong), IsOk());
    EXPECT_THAT(Describe(), FailsWith(Code::kInvalid, "handshake failed"));
    EXPECT_THAT(cluster_->Read(topic_, 0, 0, {}), FailsWith(Code::kInvalid, "handshake failed"));
  }
}

// The last test, as the cluster remembers its second broker for a while.
TEST_F(KafkaClient, OneLostBrokerOfTwoHidesOnlyItsOwnPartitions) {
  const test::Service second("kafka", "KAFKA_JOIN=" + Broker().folder().string());
  std::vector<int32_t> ids;
  WaitUntil([&] { return (ids = admin_.BrokerIds()).size() == 2; });
  cluster_ = Reach(second.address() + "," + Broker().address());
  Create(ids);
  Produce(2);
  const auto expect_only_the_first = [&] {
    const TopicInfo info = Must(Describe(std::chrono::seconds(4)));
    EXPECT_EQ(info.at(0).offsets, (OffsetRange{0, 2}));
    EXPECT_THAT(info.at(1).status, FailsWith(Code::kUnavailable, "leader"));
    EXPECT_THAT(cluster_->Probe(kLong), IsOk());
    EXPECT_THAT(ReadToEnd(*Open(0)).offsets, ElementsAre(0, 1));
  };
  second.Signal(SIGSTOP);
  expect_only_the_first();
  second.Signal(SIGCONT);
  AwaitPartitions(2);

  second.Signal(SIGKILL);
  expect_only_the_first();
  EXPECT_THAT(Reach(second.address())->Probe(kLong), FailsWith(Code::kUnavailable, "Connection refused"));
}

}  // namespace
}  // namespace tamp::stream
