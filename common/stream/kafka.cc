#include "common/stream/kafka.h"

#include "common/stream/kafka_connect.h"
#include "common/stream/kafka_describe.h"
#include "common/stream/kafka_outlet.h"
#include "common/stream/kafka_reader.h"
#include "common/stream/kafka_settings.h"

namespace tamp::stream {
namespace {

class KafkaCluster final : public Cluster {
 public:
  KafkaCluster(std::shared_ptr<ClientPool> pool, StreamCluster cluster)
      : pool_(std::move(pool)), cluster_(std::move(cluster)) {}

  // Always through a new client, which has nothing cached. Settings that no client can start with are no outage.
  Status Probe(Millis deadline) override {
    TAMP_ASSIGN(StringMap settings, ClientSettings(cluster_));
    settings["enable.sparse.connections"] = "false";
    Lease lease(pool_, std::move(settings));
    const Status status = Connect(lease, "", Deadline(deadline));
    return status.code() == Code::kUnavailable ? status : Status();
  }

  Result<TopicInfo> Describe(const std::string& topic, std::span<const Instant> times, Millis deadline) override {
    TAMP_ASSIGN(StringMap settings, ClientSettings(cluster_));
    Lease lease(pool_, std::move(settings));
    lease.TakeWarm();
    Result<TopicInfo> info = DescribeTopic(lease, topic, times, deadline);
    if (info.ok() || info.status().code() == Code::kNotFound) lease.GiveBack();
    return info;
  }

  Result<std::unique_ptr<Reader>> Read(const std::string& topic, int32_t partition, int64_t offset,
                                       const ReadOptions& options) override {
    // librdkafka gives negative offsets meanings of its own.
    if (offset < 0) return Invalid("{} is not an offset", offset);
    TAMP_ASSIGN(StringMap settings, ClientSettings(cluster_));
    Lease lease(pool_, WithBuffer(std::move(settings), options.buffer_bytes));
    if (!lease.TakeWarm() || !lease->Knows(topic, partition)) {
      TAMP_TRY(AwaitTopic(lease, topic, Deadline(cluster_.fetch_timeout)));
      if (!lease->Knows(topic, partition))
        return NotFound("the topic {} has no partition {}", Quoted(topic), partition);
    }
    return StartReader(std::move(lease), topic, partition, offset, options);
  }

 private:
  std::shared_ptr<ClientPool> pool_;
  StreamCluster cluster_;
};

class KafkaClusters final : public Clusters {
 public:
  std::shared_ptr<Cluster> Get(const StreamCluster& cluster) override {
    return std::make_shared<KafkaCluster>(pool_, cluster);
  }

  std::shared_ptr<Outlet> GetOutlet(const StreamCluster& cluster) override { return MakeOutlet(pool_, cluster); }

 private:
  std::shared_ptr<ClientPool> pool_ = std::make_shared<ClientPool>();
};

}  // namespace

std::shared_ptr<Clusters> MakeKafkaClusters() { return std::make_shared<KafkaClusters>(); }

}  // namespace tamp::stream
