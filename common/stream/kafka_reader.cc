#include "common/stream/kafka_reader.h"

#include <bit>
#include <vector>

namespace tamp::stream {
namespace {

// What librdkafka holds for a record, beyond its bytes.
constexpr int64_t kRecordOverheadBytes = 512;
constexpr int64_t kMaxRecordsPerPoll = 10'000;

// Rounded, so that readers with about the same budget share clients.
int64_t RoundedBuffer(int64_t bytes) {
  return static_cast<int64_t>(std::bit_floor(std::clamp<uint64_t>(std::max<int64_t>(bytes, 0), 64 << 10, 1 << 30)));
}

std::optional<std::string_view> ViewOf(const void* bytes, size_t size) {
  if (bytes == nullptr) return std::nullopt;
  return std::string_view(static_cast<const char*>(bytes), size);
}

class KafkaReader final : public Reader {
 public:
  KafkaReader(Lease lease, rd_kafka_topic_t* topic, int32_t partition, const ReadOptions& options)
      : lease_(std::move(lease)),
        topic_(topic),
        topic_name_(rd_kafka_topic_name(topic)),
        partition_(partition),
        wants_headers_(options.headers),
        wake_bytes_(RoundedBuffer(options.buffer_bytes) / 8),
        queue_(rd_kafka_queue_new(lease_->handle())) {}

  ~KafkaReader() override {
    const bool stopped = started_ && rd_kafka_consume_stop(topic_, partition_) == 0;
    queue_.reset();
    if (stopped && answered_ && failure_.ok() && !state_.out_of_range && ClientPosition() < 0) lease_.GiveBack();
  }

  Status Start(int64_t offset) {
    state_.position = offset;
    started_ = rd_kafka_consume_start_queue(topic_, partition_, offset, queue_.get()) == 0;
    return started_ ? Status() : Internal("cannot read {}: {}", topic_name_, rd_kafka_err2str(rd_kafka_last_error()));
  }

  Result<Polled> Poll(Millis wait, const std::function<bool(const Record&)>& consume) override {
    TAMP_TRY(failure_);
    if (declined_ || state_.out_of_range) return state_;
    const int64_t began_at = state_.position;
    int wait_ms = Deadline(wait).left_ms();
    for (int64_t count = 0; count < kMaxRecordsPerPoll; ++count, wait_ms = 0) {
      const Owned<rd_kafka_message_t, rd_kafka_message_destroy> message(rd_kafka_consume_queue(queue_.get(), wait_ms));
      // What follows could come from a new topic of the same name.
      if (lease_->lost_partition()) {
        failure_ = TopicError(RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION, topic_name_);
        break;
      }
      if (!message) {
        OnEmptyQueue(/*waited=*/count == 0);
        break;
      }
      if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
        OnEvent(*message);
        break;
      }
      if (!Pass(*message, consume)) break;
    }
    // What has been passed on is reported first, and the failure by the next call.
    if (state_.position == began_at) TAMP_TRY(failure_);
    return state_;
  }

 private:
  bool Pass(const rd_kafka_message_t& message, const std::function<bool(const Record&)>& consume) {
    answered_ = true;
    if (message.offset < state_.position) return true;
    state_.at_end = false;
    Record record{.offset = message.offset,
                  .key = ViewOf(message.key, message.key_len),
                  .value = ViewOf(message.payload, message.len)};
    if (const int64_t ms = rd_kafka_message_timestamp(&message, nullptr); ms >= 0) record.time = FromEpochMs(ms);
    if (wants_headers_) record.headers = HeadersOf(message);
    declined_ = !consume(record);
    state_.position = message.offset + (declined_ ? 0 : 1);
    passed_bytes_ += std::max(static_cast<int64_t>(message.len), kRecordOverheadBytes);
    if (passed_bytes_ >= wake_bytes_) WakeFetcher();
    return !declined_;
  }

  std::span<const Header> HeadersOf(const rd_kafka_message_t& message) {
    headers_.clear();
    rd_kafka_headers_t* all = nullptr;
    if (rd_kafka_message_headers(&message, &all) != RD_KAFKA_RESP_ERR_NO_ERROR) return {};
    const char* name = nullptr;
    const void* value = nullptr;
    size_t size = 0;
    while (rd_kafka_header_get_all(all, headers_.size(), &name, &value, &size) == RD_KAFKA_RESP_ERR_NO_ERROR) {
      headers_.push_back({name, ViewOf(value, size)});
    }
    return headers_;
  }

  // Once the queue is full, librdkafka's fetcher sleeps for a second, however soon there is room again. Any request to
  // its broker wakes it, so this sends a cheap one and does not wait for the answer.
  void WakeFetcher() {
    passed_bytes_ = 0;
    std::vector<int64_t> unused;
    lease_->ListOffsets(topic_name_, {&partition_, 1}, RD_KAFKA_OFFSET_END, Deadline(Millis(0)), unused);
  }

  void OnEvent(const rd_kafka_message_t& event) {
    if (event.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      answered_ = state_.at_end = true;
      state_.position = std::max(state_.position, event.offset);
    } else if (event.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) {
      state_.out_of_range = true;
    } else {
      failure_ = TopicError(event.err, topic_name_).In(fmt::format("offset {}", state_.position));
    }
  }

  void OnEmptyQueue(bool waited) {
    // Markers fill the queue too, and the client passes over them unseen.
    const int64_t position = ClientPosition();
    const bool skipped = position > state_.position;
    if (skipped || (!state_.at_end && passed_bytes_ > 0)) WakeFetcher();
    state_.position = std::max(state_.position, position);
    if (!waited || skipped) return;
    const Trouble& trouble = lease_->CheckTrouble();
    if (trouble.worst == Failure::kRefused) {
      failure_ = Invalid("no connection is accepted: {}", trouble.text);
    } else if (trouble.all_down && trouble.worst == Failure::kUnreachable) {
      failure_ = Unavailable("no broker answers: {}", trouble.text);
    }
  }

  // After the last record or marker that was taken from the queue. Negative if there has been none.
  int64_t ClientPosition() const {
    const Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy> list(
        rd_kafka_topic_partition_list_new(1));
    const auto* entry = rd_kafka_topic_partition_list_add(list.get(), topic_name_.c_str(), partition_);
    rd_kafka_position(lease_->handle(), list.get());
    return entry->offset;
  }

  Lease lease_;
  rd_kafka_topic_t* topic_;
  std::string topic_name_;
  int32_t partition_;
  bool wants_headers_;
  int64_t wake_bytes_;
  Owned<rd_kafka_queue_t, rd_kafka_queue_destroy> queue_;  // Its own, so that it sees nothing of an earlier reader's.

  bool started_ = false;
  bool answered_ = false;
  bool declined_ = false;
  int64_t passed_bytes_ = 0;  // Since the fetcher was last woken.
  Polled state_;
  Status failure_;
  std::vector<Header> headers_;
};

}  // namespace

StringMap WithBuffer(StringMap settings, int64_t buffer_bytes) {
  const int64_t half = RoundedBuffer(buffer_bytes) / 2;
  settings["queued.max.messages.kbytes"] = std::to_string(half >> 10);
  settings["queued.min.messages"] = std::to_string(half / kRecordOverheadBytes);
  // A broker sends the first batch whole, however large it is.
  if (!settings.contains("fetch.message.max.bytes")) {
    settings.try_emplace("max.partition.fetch.bytes", std::to_string(std::min<int64_t>(half / 4, 4 << 20)));
  }
  return settings;
}

Result<std::unique_ptr<Reader>> StartReader(Lease lease, const std::string& topic, int32_t partition, int64_t offset,
                                            const ReadOptions& options) {
  TAMP_ASSIGN(rd_kafka_topic_t* const handle, lease->Topic(topic));
  auto reader = std::make_unique<KafkaReader>(std::move(lease), handle, partition, options);
  TAMP_TRY(reader->Start(offset));
  return std::unique_ptr<Reader>(std::move(reader));
}

}  // namespace tamp::stream
