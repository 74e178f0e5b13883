#include "common/stream/kafka_outlet.h"

#include "common/stream/kafka_connect.h"
#include "common/stream/kafka_describe.h"
#include "common/stream/kafka_settings.h"
#include "common/stream/kafka_writer.h"

namespace tamp::stream {
namespace {

using Event = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;
using Request = std::function<void(rd_kafka_t*, const rd_kafka_AdminOptions_t*, rd_kafka_queue_t*)>;

constexpr Millis kAdminTime = std::chrono::seconds(10);

Status AdminError(rd_kafka_resp_err_t error, const char* text) {
  const std::string cause = Printable(text != nullptr && *text != '\0' ? text : rd_kafka_err2str(error));
  switch (error) {
    case RD_KAFKA_RESP_ERR_NO_ERROR:
      return {};
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
      return NotFound("{}", cause);
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
    case RD_KAFKA_RESP_ERR_INVALID_CONFIG:
    case RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
    case RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE:
    case RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE:
      return Invalid("{}", cause);
    default:
      return Unavailable("{}", cause);
  }
}

// `done_already` is how the broker says that there was nothing left to do.
Status TopicOutcome(const rd_kafka_topic_result_t* const* results, size_t count, rd_kafka_resp_err_t done_already) {
  if (count != 1) return Unavailable("the broker's answer names {} topics", count);
  const rd_kafka_resp_err_t error = rd_kafka_topic_result_error(*results);
  return error == done_already ? Status() : AdminError(error, rd_kafka_topic_result_error_string(*results));
}

class KafkaOutlet final : public Outlet {
 public:
  KafkaOutlet(std::shared_ptr<ClientPool> pool, StreamCluster cluster)
      : pool_(std::move(pool)), cluster_(std::move(cluster)) {}

  Result<std::unique_ptr<Writer>> Write(const std::string& topic, WriteOptions options) override {
    TAMP_ASSIGN(StringMap settings, ClientSettings(cluster_));
    Lease lease(pool_, ForProducer(std::move(settings), cluster_));
    if (!lease.TakeWarm() || !lease->Knows(topic, 0))
      TAMP_TRY(AwaitTopic(lease, topic, Deadline(cluster_.fetch_timeout)));
    return StartWriter(std::move(lease), topic, 2 * cluster_.fetch_timeout, std::move(options));
  }

  Status CreateTopic(const std::string& topic, int32_t partitions, const StringMap& settings) override {
    const Owned<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> wanted(
        rd_kafka_NewTopic_new(topic.c_str(), partitions, /*replication_factor=*/-1, nullptr, 0));
    if (!wanted) return Invalid("a topic cannot have {} partitions", partitions);
    for (const auto& [key, value] : settings) rd_kafka_NewTopic_set_config(wanted.get(), key.c_str(), value.c_str());
    return Ask([one = wanted.get()](rd_kafka_t* client, const auto* options,
                                    auto* queue) mutable { rd_kafka_CreateTopics(client, &one, 1, options, queue); },
               [](rd_kafka_event_t* answer) {
                 size_t count = 0;
                 const auto* results = rd_kafka_CreateTopics_result_topics(answer, &count);
                 return TopicOutcome(results, count, RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS);
               });
  }

  Status GrowTopic(const std::string& topic, int32_t partitions) override {
    const Owned<rd_kafka_NewPartitions_t, rd_kafka_NewPartitions_destroy> wanted(
        rd_kafka_NewPartitions_new(topic.c_str(), partitions, nullptr, 0));
    if (!wanted) return Invalid("a topic cannot have {} partitions", partitions);
    return Ask(
        [one = wanted.get()](rd_kafka_t* client, const auto* options, auto* queue) mutable {
          rd_kafka_CreatePartitions(client, &one, 1, options, queue);
        },
        [](rd_kafka_event_t* answer) {
          size_t count = 0;
          const auto* results = rd_kafka_CreatePartitions_result_topics(answer, &count);
          return TopicOutcome(results, count, RD_KAFKA_RESP_ERR_INVALID_PARTITIONS);
        });
  }

  Result<StringMap> TopicSettings(const std::string& topic) override {
    const Owned<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy> wanted(
        rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str()));
    StringMap settings;
    TAMP_TRY(
        Ask([one = wanted.get()](rd_kafka_t* client, const auto* options,
                                 auto* queue) mutable { rd_kafka_DescribeConfigs(client, &one, 1, options, queue); },
            [&](rd_kafka_event_t* answer) -> Status {
              size_t count = 0;
              const auto* resources = rd_kafka_DescribeConfigs_result_resources(answer, &count);
              if (count != 1) return Unavailable("the broker's answer names {} topics", count);
              TAMP_TRY(AdminError(rd_kafka_ConfigResource_error(*resources),
                                  rd_kafka_ConfigResource_error_string(*resources)));
              const auto* entries = rd_kafka_ConfigResource_configs(*resources, &count);
              for (const rd_kafka_ConfigEntry_t* entry : std::span(entries, count)) {
                if (const char* value = rd_kafka_ConfigEntry_value(entry))
                  settings[rd_kafka_ConfigEntry_name(entry)] = value;
              }
              return {};
            }));
    return settings;
  }

  Status DeleteBefore(const std::string& topic, int32_t partition, int64_t offset) override {
    // librdkafka gives negative offsets meanings of its own, and -1 would delete everything.
    if (offset < 0) return Invalid("{} is not an offset", offset);
    const Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy> list(
        rd_kafka_topic_partition_list_new(1));
    rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), partition)->offset = offset;
    const Owned<rd_kafka_DeleteRecords_t, rd_kafka_DeleteRecords_destroy> wanted(
        rd_kafka_DeleteRecords_new(list.get()));
    return Ask([one = wanted.get()](rd_kafka_t* client, const auto* options,
                                    auto* queue) mutable { rd_kafka_DeleteRecords(client, &one, 1, options, queue); },
               [](rd_kafka_event_t* answer) {
                 const rd_kafka_topic_partition_list_t* results = rd_kafka_DeleteRecords_result_offsets(answer);
                 if (results->cnt != 1) return Unavailable("the broker's answer names {} partitions", results->cnt);
                 return AdminError(results->elems->err, nullptr);
               });
  }

 private:
  Status Ask(const Request& send, const std::function<Status(rd_kafka_event_t*)>& read) {
    TAMP_ASSIGN(StringMap settings, ClientSettings(cluster_));
    Lease lease(pool_, std::move(settings));
    if (!lease.TakeWarm()) TAMP_TRY(Connect(lease, "", Deadline(cluster_.fetch_timeout)));
    Status outcome = [&]() -> Status {
      const Owned<rd_kafka_queue_t, rd_kafka_queue_destroy> queue(rd_kafka_queue_new(lease->handle()));
      const Owned<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy> options(
          rd_kafka_AdminOptions_new(lease->handle(), RD_KAFKA_ADMIN_OP_ANY));
      rd_kafka_AdminOptions_set_request_timeout(options.get(), Deadline(kAdminTime).left_ms(), nullptr, 0);
      rd_kafka_AdminOptions_set_operation_timeout(options.get(), Deadline(kAdminTime / 2).left_ms(), nullptr, 0);
      send(lease->handle(), options.get(), queue.get());
      const Event answer(rd_kafka_queue_poll(queue.get(), Deadline(2 * kAdminTime).left_ms()));
      if (!answer) return Unavailable("no broker answers in time");
      TAMP_TRY(AdminError(rd_kafka_event_error(answer.get()), rd_kafka_event_error_string(answer.get())));
      return read(answer.get());
    }();
    if (outcome.ok()) lease.GiveBack();
    return outcome;
  }

  std::shared_ptr<ClientPool> pool_;
  StreamCluster cluster_;
};

}  // namespace

std::shared_ptr<Outlet> MakeOutlet(std::shared_ptr<ClientPool> pool, StreamCluster cluster) {
  return std::make_shared<KafkaOutlet>(std::move(pool), std::move(cluster));
}

}  // namespace tamp::stream
