#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/stream/kafka_client.h"

namespace tamp::test {

struct Message {
  std::optional<std::string> value;
  std::optional<std::string> key;
  int64_t time_ms = 0;  // 0 is now.
  std::vector<std::pair<std::string, std::optional<std::string>>> headers;

  bool operator==(const Message&) const = default;
};

// Writes to a real broker. Each call waits for the broker's answer, and throws if it fails.
class KafkaAdmin {
 public:
  explicit KafkaAdmin(const std::string& address, const StringMap& settings = {});

  // `brokers` holds the id of each partition's broker.
  void CreateTopic(const std::string& topic, std::vector<int32_t> brokers, const StringMap& config = {});
  void GrowTopic(const std::string& topic, size_t partitions);
  void DeleteTopic(const std::string& topic);
  void DeleteRecords(const std::string& topic, int64_t before);
  // In order. Empty while no broker answers.
  std::vector<int32_t> BrokerIds();

  void Produce(const std::string& topic, const std::vector<Message>& messages, int32_t partition = 0);
  // These need a transactional.id.
  void Begin();
  void Commit();
  void Abort();

 private:
  void AwaitResult();

  stream::Owned<rd_kafka_t, rd_kafka_destroy> client_;
  stream::Owned<rd_kafka_queue_t, rd_kafka_queue_destroy> results_;
};

}  // namespace tamp::test
