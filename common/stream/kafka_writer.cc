#include "common/stream/kafka_writer.h"

#include <bit>

namespace tamp::stream {
namespace {

constexpr int kDeliveryWaitMs = 50;
// What librdkafka holds for a message, beyond its bytes.
constexpr int64_t kMessageOverheadBytes = 256;

int64_t HeldBytes(size_t key_bytes, size_t value_bytes, const rd_kafka_headers_t* headers) {
  size_t bytes = key_bytes + value_bytes;
  const char* name = nullptr;
  const void* value = nullptr;
  size_t size = 0;
  for (size_t i = 0; headers != nullptr && rd_kafka_header_get_all(headers, i, &name, &value, &size) == 0; ++i) {
    bytes += size + kMessageOverheadBytes;
  }
  return static_cast<int64_t>(bytes) + kMessageOverheadBytes;
}

Status DeliveryError(rd_kafka_resp_err_t error, const std::string& topic) {
  if (error == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE || error == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE) {
    return Invalid("the topic {} refuses messages of this size: raise its max.message.bytes", Quoted(topic));
  }
  const Code code = error == RD_KAFKA_RESP_ERR_INVALID_RECORD ? Code::kInvalid : TopicError(error, topic).code();
  return {code, fmt::format("the topic {} cannot be written: {}", Quoted(topic), rd_kafka_err2str(error))};
}

class KafkaWriter final : public Writer {
 public:
  KafkaWriter(Lease lease, rd_kafka_topic_t* topic, Millis patience, WriteOptions options)
      : lease_(std::move(lease)),
        topic_(topic),
        topic_name_(rd_kafka_topic_name(topic)),
        patience_(patience),
        options_(std::move(options)) {
    lease_->on_delivery = [this](const rd_kafka_message_t& message) { OnDelivery(message); };
  }

  ~KafkaWriter() override {
    lease_->on_delivery = nullptr;
    if (held_bytes_ == 0 && failure_.ok()) {
      lease_.GiveBack();
      return;
    }
    rd_kafka_purge(lease_->handle(),
                   RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT | RD_KAFKA_PURGE_F_NON_BLOCKING);
  }

  Status Send(const Message& message) override {
    TAMP_TRY(AwaitDeliveries(options_.buffer_bytes));
    Owned<rd_kafka_headers_t, rd_kafka_headers_destroy> headers(
        message.headers.empty() ? nullptr : rd_kafka_headers_new(message.headers.size()));
    for (const auto& [name, value] : message.headers) {
      rd_kafka_header_add(headers.get(), BytesOf(name), std::ssize(name), BytesOf(value),
                          std::ssize(value.value_or("")));
    }
    const size_t value_bytes = message.value.value_or("").size();
    const int64_t bytes = HeldBytes(message.key.size(), value_bytes, headers.get());
    const rd_kafka_resp_err_t error =
        rd_kafka_producev(lease_->handle(), RD_KAFKA_VTYPE_RKT, topic_, RD_KAFKA_VTYPE_PARTITION,
                          message.partition.value_or(RD_KAFKA_PARTITION_UA), RD_KAFKA_VTYPE_MSGFLAGS,
                          RD_KAFKA_MSG_F_COPY, RD_KAFKA_VTYPE_KEY, BytesOf(message.key), message.key.size(),
                          RD_KAFKA_VTYPE_VALUE, BytesOf(message.value), value_bytes, RD_KAFKA_VTYPE_HEADERS,
                          headers.get(), RD_KAFKA_VTYPE_OPAQUE, std::bit_cast<void*>(sent_), RD_KAFKA_VTYPE_END);
    if (error != RD_KAFKA_RESP_ERR_NO_ERROR) return failure_ = DeliveryError(error, topic_name_);
    std::ignore = headers.release();  // The message owns them now.
    ++sent_;
    held_bytes_ += bytes;
    return {};
  }

  Status Flush() override { return AwaitDeliveries(0); }

 private:
  // To librdkafka a null pointer is a null, and not an empty value.
  static const char* BytesOf(std::optional<std::string_view> bytes) {
    if (!bytes) return nullptr;
    return bytes->empty() ? "" : bytes->data();
  }

  void OnDelivery(const rd_kafka_message_t& message) {
    rd_kafka_headers_t* headers = nullptr;
    rd_kafka_message_headers(&message, &headers);
    held_bytes_ -= HeldBytes(message.key_len, message.len, headers);
    if (message.err == RD_KAFKA_RESP_ERR_NO_ERROR) {
      options_.on_acknowledged(std::bit_cast<intptr_t>(message._private), message.offset);
    } else if (failure_.ok()) {
      failure_ = DeliveryError(message.err, topic_name_);
    }
  }

  Status AwaitDeliveries(int64_t most_held_bytes) {
    for (Deadline deadline(patience_); held_bytes_ > most_held_bytes && failure_.ok();) {
      const int64_t before = held_bytes_;
      rd_kafka_poll(lease_->handle(), kDeliveryWaitMs);
      const Trouble& trouble = lease_->CheckTrouble();
      if (held_bytes_ < before) {
        deadline = Deadline(patience_);
      } else if (trouble.worst == Failure::kRefused) {
        failure_ = Invalid("no connection is accepted: {}", trouble.text);
      } else if (trouble.all_down && trouble.worst == Failure::kUnreachable) {
        failure_ = Unavailable("no broker answers: {}", trouble.text);
      } else if (deadline.passed()) {
        failure_ = Unavailable("the topic {} acknowledged nothing for {} ms: it may be gone, or lack in-sync replicas",
                               Quoted(topic_name_), patience_.count());
      }
    }
    return failure_;
  }

  Lease lease_;
  rd_kafka_topic_t* topic_;
  std::string topic_name_;
  Millis patience_;
  WriteOptions options_;
  intptr_t sent_ = 0;
  int64_t held_bytes_ = 0;
  Status failure_;
};

}  // namespace

StringMap ForProducer(StringMap settings, const StreamCluster& cluster) {
  settings[kProducerMark] = "true";
  // What is acknowledged must last, and the writer bounds its own buffer.
  settings["request.required.acks"] = "all";
  settings["delivery.report.only.error"] = "false";
  settings["queue.buffering.max.messages"] = "10000000";
  settings["queue.buffering.max.kbytes"] = "2147483647";
  settings.erase("acks");
  settings.erase("auto.offset.reset");
  settings.merge(StringMap{{"partitioner", "murmur2_random"},
                           {"batch.size", std::to_string(256 << 10)},
                           {"message.max.bytes", std::to_string(100 << 20)},
                           {"message.timeout.ms", std::to_string(2 * cluster.connection_timeout.count())}});
  if (!settings.contains("compression.type")) settings.try_emplace("compression.codec", "lz4");
  return settings;
}

Result<std::unique_ptr<Writer>> StartWriter(Lease lease, const std::string& topic, Millis patience,
                                            WriteOptions options) {
  TAMP_ASSIGN(rd_kafka_topic_t* const handle, lease->Topic(topic));
  return std::unique_ptr<Writer>(std::make_unique<KafkaWriter>(std::move(lease), handle, patience, std::move(options)));
}

}  // namespace tamp::stream
