#include "common/stream/kafka_client.h"

#include <array>

#include "common/base/log.h"
#include "common/stream/kafka_settings.h"

namespace tamp::stream {

Status TopicError(rd_kafka_resp_err_t error, const std::string& topic) {
  switch (error) {
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
      return NotFound("the topic {} does not exist, or lacks the partition", Quoted(topic));
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_VERSION:
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_INVALID_MSG:
    case RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE:
    case RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED:
    case RD_KAFKA_RESP_ERR__BAD_COMPRESSION:
    case RD_KAFKA_RESP_ERR__BAD_MSG:
      return Invalid("the topic {} cannot be read: {}", Quoted(topic), rd_kafka_err2str(error));
    default:
      return Unavailable("{}", rd_kafka_err2str(error));
  }
}

Result<std::unique_ptr<Client>> Client::Make(const StringMap& settings) {
  auto client = std::make_unique<Client>();
  client->secrets_ = SecretsIn(settings);
  Owned<rd_kafka_conf_t, rd_kafka_conf_destroy> conf(rd_kafka_conf_new());
  std::array<char, 512> error{};
  for (const auto& [key, value] : settings) {
    if (key == kProducerMark) continue;
    if (rd_kafka_conf_set(conf.get(), key.c_str(), value.c_str(), error.data(), error.size()) != RD_KAFKA_CONF_OK) {
      return Invalid("{} has a value that librdkafka does not take", Quoted(key));
    }
  }
  rd_kafka_conf_set_opaque(conf.get(), client.get());
  rd_kafka_conf_set_error_cb(conf.get(), OnError);
  rd_kafka_conf_set_log_cb(conf.get(), OnLog);
  const bool produces = settings.contains(kProducerMark);
  if (produces) rd_kafka_conf_set_dr_msg_cb(conf.get(), OnDelivery);
  rd_kafka_conf_t* given = conf.release();
  client->handle_.reset(
      rd_kafka_new(produces ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER, given, error.data(), error.size()));
  if (client->handle_) return client;
  conf.reset(given);
  return Invalid("the Kafka client cannot start: {}", client->Scrub(error.data()));
}

void Client::OnError(rd_kafka_t* /*handle*/, int error, const char* text, void* self) {
  Client& client = *static_cast<Client*>(self);
  if (error == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
    client.trouble_.all_down = true;
    return;
  }
  const auto code = static_cast<rd_kafka_resp_err_t>(error);
  if (TopicError(code, "").code() == Code::kNotFound) client.lost_partition_ = true;
  const Failure failure = ClassifyFailure(code, text);
  if (failure <= client.trouble_.worst) return;
  client.trouble_.worst = failure;
  // Its "(after 3ms in state UP)" would make each report of one fault look new.
  const std::string_view whole = text;
  client.trouble_.text = client.Scrub(std::string(whole.substr(0, whole.rfind(" (after "))));
  if (failure == Failure::kHungUp && CutsHandshakeAtOnce(whole))
    client.trouble_.text.insert(0, "SSL handshake failed: ");
}

void Client::OnDelivery(rd_kafka_t* /*handle*/, const rd_kafka_message_t* message, void* self) {
  if (const auto& listener = static_cast<Client*>(self)->on_delivery) listener(*message);
}

void Client::OnLog(const rd_kafka_t* handle, int /*level*/, const char* facility, const char* text) {
  if (const auto* client = static_cast<const Client*>(rd_kafka_opaque(handle))) {
    LogDebug("librdkafka {}: {}", facility, client->Scrub(text));
  }
}

std::string Client::Scrub(std::string text) const {
  constexpr std::string_view kMask = "***";
  for (const std::string& secret : secrets_) {
    for (size_t at = text.find(secret); at != std::string::npos; at = text.find(secret, at + kMask.size())) {
      text.replace(at, secret.size(), kMask);
    }
  }
  return Printable(text);
}

const Trouble& Client::CheckTrouble() {
  rd_kafka_poll(handle(), 0);
  return trouble_;
}

Result<rd_kafka_topic_t*> Client::Topic(const std::string& name) {
  KnownTopic& topic = topics_[name];
  if (!topic.handle) topic.handle.reset(rd_kafka_topic_new(handle(), name.c_str(), nullptr));
  if (!topic.handle) return Invalid("topic {}: {}", Quoted(name), rd_kafka_err2str(rd_kafka_last_error()));
  return topic.handle.get();
}

bool Client::AwaitFirstAnswer(Millis wait) {
  char* id = rd_kafka_clusterid(handle(), Deadline(wait).left_ms());
  if (id == nullptr) return false;
  rd_kafka_mem_free(handle(), id);
  return true;
}

Result<TopicLayout> Client::AskLayout(const std::string& topic, Millis wait) {
  TAMP_ASSIGN(rd_kafka_topic_t* const asked, Topic(topic));
  const rd_kafka_metadata_t* reply = nullptr;
  const rd_kafka_resp_err_t error = rd_kafka_metadata(handle(), 0, asked, &reply, Deadline(wait).left_ms());
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) return Unavailable("{}", rd_kafka_err2str(error));
  const Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> owned(reply);
  if (reply->topic_cnt != 1) return TopicLayout{RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART};
  TopicLayout layout{reply->topics->err};
  for (const auto& partition : std::span(reply->topics->partitions, reply->topics->partition_cnt)) {
    layout.leaders[partition.id] = partition.leader;
  }
  topics_[topic].partitions = reply->topics->partition_cnt;
  return layout;
}

bool Client::Knows(const std::string& topic, int32_t partition) const {
  const auto found = topics_.find(topic);
  return found != topics_.end() && partition >= 0 && partition < found->second.partitions;
}

rd_kafka_resp_err_t Client::ListOffsets(const std::string& topic, std::span<const int32_t> partitions, int64_t time,
                                        const Deadline& deadline, std::vector<int64_t>& offsets) const {
  const Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy> list(
      rd_kafka_topic_partition_list_new(static_cast<int>(partitions.size())));
  for (const int32_t partition : partitions) {
    rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), partition)->offset = time;
  }
  const rd_kafka_resp_err_t error = rd_kafka_offsets_for_times(handle(), list.get(), deadline.left_ms());
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) return error;
  offsets.clear();
  for (const rd_kafka_topic_partition_t& entry : std::span(list->elems, list->cnt)) {
    if (entry.err != RD_KAFKA_RESP_ERR_NO_ERROR) return entry.err;
    offsets.push_back(entry.offset);
  }
  return RD_KAFKA_RESP_ERR_NO_ERROR;
}

}  // namespace tamp::stream
