#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "common/stream/stream.h"

namespace tamp::test {

// One cluster with one topic, which answers at once or not at all.
struct SimulatedBroker {
  struct Entry {
    Instant time;
    std::string value;
  };

  std::map<int32_t, std::vector<Entry>> log;  // With no partition, the topic does not exist.
  bool down = false;
  std::set<int32_t> leaderless;
  int64_t records_until_down = -1;  // Counts down as records are read.
};

class SimulatedKafka final : public stream::Clusters {
 public:
  std::shared_ptr<stream::Cluster> Get(const StreamCluster& cluster) override;
  std::shared_ptr<stream::Outlet> GetOutlet(const StreamCluster& /*cluster*/) override { return nullptr; }

  std::map<std::string, SimulatedBroker> brokers;  // By address.
};

}  // namespace tamp::test
