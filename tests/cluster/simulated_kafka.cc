#include "tests/cluster/simulated_kafka.h"

#include <algorithm>

namespace tamp::test {
namespace {

Status Reach(const SimulatedBroker& broker, int32_t partition) {
  if (broker.down) return Unavailable("no broker answers");
  return broker.leaderless.contains(partition) ? Unavailable("the partition has no leader") : Status();
}

class Reader final : public stream::Reader {
 public:
  Reader(SimulatedBroker& broker, int32_t partition, int64_t offset)
      : broker_(broker), partition_(partition), offset_(offset) {}

  Result<stream::Polled> Poll(Millis /*wait*/, const std::function<bool(const stream::Record&)>& consume) override {
    const std::vector<SimulatedBroker::Entry>& log = broker_.log.at(partition_);
    for (; offset_ < std::ssize(log); ++offset_) {
      if (broker_.records_until_down-- == 0) broker_.down = true;
      TAMP_TRY(Reach(broker_, partition_));
      if (!consume({.offset = offset_, .time = log[offset_].time, .value = log[offset_].value}))
        return stream::Polled{offset_};
    }
    TAMP_TRY(Reach(broker_, partition_));
    return stream::Polled{offset_, true, offset_ > std::ssize(log)};
  }

 private:
  SimulatedBroker& broker_;
  int32_t partition_;
  int64_t offset_;
};

class Cluster final : public stream::Cluster {
 public:
  explicit Cluster(SimulatedBroker& broker) : broker_(broker) {}

  Status Probe(Millis /*deadline*/) override { return Reach(broker_, -1); }

  Result<stream::TopicInfo> Describe(const std::string& /*topic*/, std::span<const Instant> times,
                                     Millis /*deadline*/) override {
    TAMP_TRY(Reach(broker_, -1));
    if (broker_.log.empty()) return NotFound("there is no such topic");
    stream::TopicInfo info;
    for (const auto& [id, log] : broker_.log) {
      stream::PartitionInfo& partition = info[id] = {Reach(broker_, id), {0, std::ssize(log)}};
      for (const Instant time : times) {
        partition.offsets_at[time] =
            std::ranges::lower_bound(log, time, {}, &SimulatedBroker::Entry::time) - log.begin();
      }
    }
    return info;
  }

  Result<std::unique_ptr<stream::Reader>> Read(const std::string& /*topic*/, int32_t partition, int64_t offset,
                                               const stream::ReadOptions& /*options*/) override {
    return std::make_unique<Reader>(broker_, partition, offset);
  }

 private:
  SimulatedBroker& broker_;
};

}  // namespace

std::shared_ptr<stream::Cluster> SimulatedKafka::Get(const StreamCluster& cluster) {
  return std::make_shared<Cluster>(brokers[cluster.address]);
}

}  // namespace tamp::test
