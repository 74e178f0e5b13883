#include "tests/integration/stream/kafka_admin.h"

#include <stdexcept>

namespace tamp::test {
namespace {

using stream::Owned;

constexpr int kTimeoutMs = 60'000;

void Check(rd_kafka_resp_err_t error) {
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) throw std::runtime_error(rd_kafka_err2str(error));
}

void Check(rd_kafka_error_t* error) {
  const Owned<rd_kafka_error_t, rd_kafka_error_destroy> owned(error);
  Check(rd_kafka_error_code(error));
}

}  // namespace

KafkaAdmin::KafkaAdmin(const std::string& address, const StringMap& settings) {
  StringMap all = settings;
  all.insert({{"bootstrap.servers", address},
              {"enable.idempotence", "true"},
              {"log_level", "0"},
              {"message.max.bytes", "10000000"},
              {"reconnect.backoff.max.ms", "200"}});
  rd_kafka_conf_t* conf = rd_kafka_conf_new();
  for (const auto& [key, value] : all) {
    TAMP_CHECK(rd_kafka_conf_set(conf, key.c_str(), value.c_str(), nullptr, 0) == RD_KAFKA_CONF_OK);
  }
  client_.reset(rd_kafka_new(RD_KAFKA_PRODUCER, conf, nullptr, 0));
  results_.reset(rd_kafka_queue_new(client_.get()));
  if (settings.contains("transactional.id")) Check(rd_kafka_init_transactions(client_.get(), kTimeoutMs));
}

void KafkaAdmin::AwaitResult() {
  const Owned<rd_kafka_event_t, rd_kafka_event_destroy> event(rd_kafka_queue_poll(results_.get(), kTimeoutMs));
  Check(event ? rd_kafka_event_error(event.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT);
}

void KafkaAdmin::CreateTopic(const std::string& topic, std::vector<int32_t> brokers, const StringMap& config) {
  rd_kafka_NewTopic_t* request = rd_kafka_NewTopic_new(topic.c_str(), static_cast<int>(brokers.size()), -1, nullptr, 0);
  int32_t partition = 0;
  for (int32_t& broker : brokers) {
    Check(rd_kafka_NewTopic_set_replica_assignment(request, partition++, &broker, 1, nullptr, 0));
  }
  for (const auto& [key, value] : config) Check(rd_kafka_NewTopic_set_config(request, key.c_str(), value.c_str()));
  rd_kafka_CreateTopics(client_.get(), &request, 1, nullptr, results_.get());
  rd_kafka_NewTopic_destroy(request);
  AwaitResult();
}

void KafkaAdmin::GrowTopic(const std::string& topic, size_t partitions) {
  rd_kafka_NewPartitions_t* request = rd_kafka_NewPartitions_new(topic.c_str(), partitions, nullptr, 0);
  rd_kafka_CreatePartitions(client_.get(), &request, 1, nullptr, results_.get());
  rd_kafka_NewPartitions_destroy(request);
  AwaitResult();
}

void KafkaAdmin::DeleteTopic(const std::string& topic) {
  rd_kafka_DeleteTopic_t* request = rd_kafka_DeleteTopic_new(topic.c_str());
  rd_kafka_DeleteTopics(client_.get(), &request, 1, nullptr, results_.get());
  rd_kafka_DeleteTopic_destroy(request);
  AwaitResult();
}

void KafkaAdmin::DeleteRecords(const std::string& topic, int64_t before) {
  const Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy> list(
      rd_kafka_topic_partition_list_new(1));
  rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), 0)->offset = before;
  rd_kafka_DeleteRecords_t* request = rd_kafka_DeleteRecords_new(list.get());
  rd_kafka_DeleteRecords(client_.get(), &request, 1, nullptr, results_.get());
  rd_kafka_DeleteRecords_destroy(request);
  AwaitResult();
}

std::vector<int32_t> KafkaAdmin::BrokerIds() {
  const rd_kafka_metadata_t* reply = nullptr;
  if (rd_kafka_metadata(client_.get(), 1, nullptr, &reply, 1000) != RD_KAFKA_RESP_ERR_NO_ERROR) return {};
  std::vector<int32_t> ids;
  for (const auto& broker : std::span(reply->brokers, reply->broker_cnt)) ids.push_back(broker.id);
  rd_kafka_metadata_destroy(reply);
  std::ranges::sort(ids);
  return ids;
}

void KafkaAdmin::Produce(const std::string& topic, const std::vector<Message>& messages, int32_t partition) {
  const auto bytes = [](const std::optional<std::string>& text) {
    return text ? std::string_view(*text) : std::string_view();
  };
  for (const Message& message : messages) {
    rd_kafka_headers_t* headers = rd_kafka_headers_new(0);
    for (const auto& [name, value] : message.headers) {
      rd_kafka_header_add(headers, name.c_str(), -1, bytes(value).data(), std::ssize(bytes(value)));
    }
    const std::string_view key = bytes(message.key);
    const std::string_view value = bytes(message.value);
    Check(rd_kafka_producev(client_.get(), RD_KAFKA_VTYPE_TOPIC, topic.c_str(), RD_KAFKA_VTYPE_PARTITION, partition,
                            RD_KAFKA_VTYPE_KEY, key.data(), key.size(), RD_KAFKA_VTYPE_VALUE, value.data(),
                            value.size(), RD_KAFKA_VTYPE_TIMESTAMP, message.time_ms, RD_KAFKA_VTYPE_HEADERS, headers,
                            RD_KAFKA_VTYPE_END));
  }
  Check(rd_kafka_flush(client_.get(), kTimeoutMs));
}

void KafkaAdmin::Begin() { Check(rd_kafka_begin_transaction(client_.get())); }
void KafkaAdmin::Commit() { Check(rd_kafka_commit_transaction(client_.get(), kTimeoutMs)); }
void KafkaAdmin::Abort() { Check(rd_kafka_abort_transaction(client_.get(), kTimeoutMs)); }

}  // namespace tamp::test
