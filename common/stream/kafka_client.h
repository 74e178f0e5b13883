#pragma once

#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/base/time.h"
#include "common/stream/kafka_failure.h"

namespace tamp::stream {

template <auto kDestroy>
struct Destroyer {
  void operator()(auto* object) const { kDestroy(object); }
};
template <typename T, auto kDestroy>
using Owned = std::unique_ptr<T, Destroyer<kDestroy>>;

class Deadline {
 public:
  explicit Deadline(Millis time) : end_(std::chrono::steady_clock::now() + time) {}

  Millis left() const {
    return std::max(Millis(0), std::chrono::ceil<Millis>(end_ - std::chrono::steady_clock::now()));
  }
  bool passed() const { return left() == Millis(0); }
  // As librdkafka takes a timeout.
  int left_ms() const { return static_cast<int>(std::min<int64_t>(left().count(), INT32_MAX)); }

 private:
  std::chrono::steady_clock::time_point end_;
};

// What has gone wrong with a client's connections.
struct Trouble {
  Failure worst = Failure::kNone;
  std::string text;  // Of the worst.
  bool all_down = false;
};

// A broker's answer about a topic.
struct TopicLayout {
  rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR_NO_ERROR;
  std::map<int32_t, int32_t> leaders;  // By partition. Negative where there is none.
};

// NotFound, Invalid or Unavailable.
Status TopicError(rd_kafka_resp_err_t error, const std::string& topic);

// Among a client's settings it makes a producer, and is not passed on.
inline constexpr const char* kProducerMark = "tamp.producer";

// One librdkafka handle, with its threads and connections. For one thread at a time, except for ListOffsets.
// Destroying it waits for those threads.
class Client {
 public:
  // It does not connect yet.
  static Result<std::unique_ptr<Client>> Make(const StringMap& settings);

  rd_kafka_t* handle() const { return handle_.get(); }
  Result<rd_kafka_topic_t*> Topic(const std::string& name);

  // Whether a broker has answered since the client was made.
  bool AwaitFirstAnswer(Millis wait);
  // Asks one broker, of librdkafka's choice. Unavailable if that one does not answer.
  Result<TopicLayout> AskLayout(const std::string& topic, Millis wait);
  // As of the latest AskLayout.
  bool Knows(const std::string& topic, int32_t partition) const;
  // `time` may also be RD_KAFKA_OFFSET_BEGINNING or RD_KAFKA_OFFSET_END. One partition's error fails them all.
  rd_kafka_resp_err_t ListOffsets(const std::string& topic, std::span<const int32_t> partitions, int64_t time,
                                  const Deadline& deadline, std::vector<int64_t>& offsets) const;

  // Since the client was made, or since ForgetTrouble.
  const Trouble& CheckTrouble();
  void ForgetTrouble() { trouble_ = {}; }
  // Whether a partition went while it was being read. It is told in order with that partition's records.
  bool lost_partition() const { return lost_partition_; }

  // A producer calls it while it is polled, with each message that has arrived or been given up.
  std::function<void(const rd_kafka_message_t&)> on_delivery;

  // A text of librdkafka's, fit for a message.
  std::string Scrub(std::string text) const;

 private:
  struct KnownTopic {
    Owned<rd_kafka_topic_t, rd_kafka_topic_destroy> handle;
    int32_t partitions = 0;
  };

  static void OnError(rd_kafka_t* handle, int error, const char* text, void* self);
  static void OnDelivery(rd_kafka_t* handle, const rd_kafka_message_t* message, void* self);
  static void OnLog(const rd_kafka_t* handle, int level, const char* facility, const char* text);

  std::vector<std::string> secrets_;
  Trouble trouble_;
  bool lost_partition_ = false;
  Owned<rd_kafka_t, rd_kafka_destroy> handle_;
  std::map<std::string, KnownTopic> topics_;
};

}  // namespace tamp::stream
