#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/stream/stream.h"

namespace tamp::test {

struct MemoryRecord {
  int64_t time = 0;
  std::optional<std::string> key;
  std::optional<std::string> value;
  StringMap headers;
};

struct MemoryLog {
  std::vector<MemoryRecord> records;  // By offset.
  int64_t first = 0;
};

// Topics of one partition, which can be read and written.
class MemoryKafka final : public stream::Clusters, public stream::Cluster, public stream::Outlet {
 public:
  std::map<std::string, MemoryLog> logs;
  int64_t writes_until_failure = -1;

  std::shared_ptr<Cluster> Get(const StreamCluster& /*cluster*/) override { return {std::shared_ptr<void>(), this}; }
  std::shared_ptr<Outlet> GetOutlet(const StreamCluster& /*cluster*/) override {
    return {std::shared_ptr<void>(), this};
  }
  Status Probe(Millis /*deadline*/) override { return {}; }

  Result<stream::TopicInfo> Describe(const std::string& topic, std::span<const Instant> /*times*/,
                                     Millis /*deadline*/) override {
    if (!logs.contains(topic)) return NotFound("no such topic");
    return stream::TopicInfo{{0, {.offsets = {logs[topic].first, std::ssize(logs[topic].records)}}}};
  }

  Result<std::unique_ptr<stream::Reader>> Read(const std::string& topic, int32_t /*partition*/, int64_t offset,
                                               const stream::ReadOptions& /*options*/) override {
    return std::make_unique<Reader>(logs.at(topic), offset);
  }

  Result<std::unique_ptr<stream::Writer>> Write(const std::string& topic, stream::WriteOptions options) override {
    return std::make_unique<Writer>(logs.at(topic), writes_until_failure, std::move(options));
  }

  Status CreateTopic(const std::string& topic, int32_t /*partitions*/, const StringMap& /*settings*/) override {
    logs.try_emplace(topic);
    return {};
  }
  Status GrowTopic(const std::string& /*topic*/, int32_t /*partitions*/) override {
    return Invalid("it has one partition");
  }
  Result<StringMap> TopicSettings(const std::string& /*topic*/) override { return StringMap(); }

  Status DeleteBefore(const std::string& topic, int32_t /*partition*/, int64_t offset) override {
    logs.at(topic).first = offset;
    return {};
  }

 private:
  class Reader final : public stream::Reader {
   public:
    Reader(const MemoryLog& log, int64_t offset) : log_(log), offset_(offset) {}

    Result<stream::Polled> Poll(Millis /*wait*/, const std::function<bool(const stream::Record&)>& consume) override {
      if (offset_ < log_.first || offset_ > std::ssize(log_.records)) return stream::Polled{offset_, false, true};
      for (; offset_ < std::ssize(log_.records); ++offset_) {
        const MemoryRecord& record = log_.records[offset_];
        std::vector<stream::Header> headers;
        headers.reserve(record.headers.size());
        for (const auto& [name, value] : record.headers) headers.push_back({name, value});
        if (!consume({offset_, FromEpochMs(record.time), record.key, record.value, headers}))
          return stream::Polled{offset_};
      }
      return stream::Polled{offset_, true};
    }

   private:
    const MemoryLog& log_;
    int64_t offset_;
  };

  class Writer final : public stream::Writer {
   public:
    Writer(MemoryLog& log, int64_t& until_failure, stream::WriteOptions options)
        : log_(log), until_failure_(until_failure), options_(std::move(options)) {}

    Status Send(const stream::Message& message) override {
      if (until_failure_-- == 0) return Unavailable("the broker has gone");
      MemoryRecord record{.key = std::string(message.key), .value = std::optional<std::string>(message.value)};
      for (const auto& [name, value] : message.headers) record.headers.emplace(name, value.value_or(""));
      log_.records.push_back(std::move(record));
      options_.on_acknowledged(sent_++, std::ssize(log_.records) - 1);
      return {};
    }
    Status Flush() override { return {}; }

   private:
    MemoryLog& log_;
    int64_t& until_failure_;
    stream::WriteOptions options_;
    int64_t sent_ = 0;
  };
};

}  // namespace tamp::test
