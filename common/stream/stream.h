#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "common/base/status.h"
#include "common/model/stream_state.h"

// What Tamp needs of Kafka. Calls block, and never for much longer than their deadline.
// Unavailable always means an outage. Bad settings, refused credentials and missing rights are Invalid.
namespace tamp::stream {

struct Header {
  std::string_view name;
  std::optional<std::string_view> value;
};

// Its views last until the consumer returns.
struct Record {
  int64_t offset = 0;
  std::optional<Instant> time;
  std::optional<std::string_view> key;
  std::optional<std::string_view> value;
  std::span<const Header> headers;  // Empty unless the reader was asked for them.
};

// Of its time, key and value. It is stored, so it never changes.
uint64_t Fingerprint(const Record& record);

struct Polled {
  // Every offset below it has been passed on, or holds no record for this reader: it was compacted away, or is a
  // transaction's marker or an aborted record.
  int64_t position = 0;
  bool at_end = false;        // The broker has said that it has no more for now.
  bool out_of_range = false;  // The broker has said that the position is outside the log.
};

// Reads one partition onwards from an offset. For one thread at a time.
class Reader {
 public:
  virtual ~Reader() = default;

  // Passes on the records that have arrived, in order, waiting up to `wait` for the first. If `consume` returns false,
  // that record counts as not passed on, and the reader is good for nothing more. A broker that is down or frozen
  // shows as no progress, or as Unavailable. NotFound if the topic or the partition is gone.
  virtual Result<Polled> Poll(Millis wait, const std::function<bool(const Record&)>& consume) = 0;
};

struct ReadOptions {
  bool headers = false;
  int64_t buffer_bytes = int64_t{16} << 20;  // About the most that it fetches ahead.
};

struct PartitionInfo {
  Status status;                          // Unavailable if it has no leader that answers. The rest is then unset.
  OffsetRange offsets;                    // At the cluster's isolation level.
  std::map<Instant, int64_t> offsets_at;  // For each time asked: the first record at or after it, or else the end.
};
// Every partition. Their number is read after the offsets, so no record below an end was written under a larger one.
using TopicInfo = std::map<int32_t, PartitionInfo>;

// Safe from any thread.
class Cluster {
 public:
  virtual ~Cluster() = default;

  // Succeeds if any broker of the list answers, even with a refusal. It needs no topic.
  virtual Status Probe(Millis deadline) = 0;
  // Unavailable only if no broker answers; NotFound if there is no such topic. It never creates one.
  virtual Result<TopicInfo> Describe(const std::string& topic, std::span<const Instant> times, Millis deadline) = 0;
  virtual Result<std::unique_ptr<Reader>> Read(const std::string& topic, int32_t partition, int64_t offset,
                                               const ReadOptions& options) = 0;
};

struct Message {
  std::optional<int32_t> partition;  // Without one, the key's murmur2 hash chooses, as in Kafka's own producer.
  std::string_view key;
  std::optional<std::string_view> value;
  std::span<const Header> headers;
};

// Sends messages to one topic. A message may be stored twice, and those of one writer in any order. For one thread at a
// time. After an error it is good for nothing more, and what it was given may or may not arrive.
class Writer {
 public:
  virtual ~Writer() = default;

  // Copies the message. It waits only while the buffer is full.
  virtual Status Send(const Message& message) = 0;
  // Succeeds once the broker has acknowledged every message.
  virtual Status Flush() = 0;
};

struct WriteOptions {
  int64_t buffer_bytes = int64_t{16} << 20;
  // Called from within Send and Flush. Messages are numbered from 0, as they were sent.
  std::function<void(int64_t number, int64_t offset)> on_acknowledged = [](auto&&...) {};
};

// The calls that change a cluster. Safe from any thread.
class Outlet {
 public:
  virtual ~Outlet() = default;

  // NotFound if there is no such topic.
  virtual Result<std::unique_ptr<Writer>> Write(const std::string& topic, WriteOptions options) = 0;
  // With the broker's default number of replicas. These two succeed if someone else has just done the same.
  virtual Status CreateTopic(const std::string& topic, int32_t partitions, const StringMap& settings) = 0;
  virtual Status GrowTopic(const std::string& topic, int32_t partitions) = 0;
  // Such as cleanup.policy, with the broker's defaults filled in.
  virtual Result<StringMap> TopicSettings(const std::string& topic) = 0;
  virtual Status DeleteBefore(const std::string& topic, int32_t partition, int64_t offset) = 0;
};

// A process's connections, kept warm between uses and closed when long idle. Safe from any thread.
class Clusters {
 public:
  virtual ~Clusters() = default;
  // These do not block or connect.
  virtual std::shared_ptr<Cluster> Get(const StreamCluster& cluster) = 0;
  virtual std::shared_ptr<Outlet> GetOutlet(const StreamCluster& cluster) = 0;
};

}  // namespace tamp::stream
