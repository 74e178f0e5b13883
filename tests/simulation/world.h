#pragma once

#include <array>
#include <optional>
#include <random>

#include "tests/simulation/auditor.h"

namespace tamp::test {

// One run: two controllers and three minions under load and under faults, all drawn from one seed, and then left to
// recover. workload.cc has what users do, and faults.cc what goes wrong.
class World : public OrdersTest {
 public:
  explicit World(uint64_t seed) : seed_(seed), random_(seed) {}

  // Throws what went wrong. Gives the auditor's fingerprint.
  uint64_t Play();

 private:
  // A place for one process. One fault at a time strikes it.
  struct Host {
    std::string minion_name;  // Empty for a controller's.
    SimulatedProcess* process = nullptr;
    bool struck = false;
  };
  struct Sending {
    PendingLoad reply;
    Instant give_up_at;
  };

  void TestBody() override {}
  void Prepare();
  void Advance();
  void Recover();
  bool AtRest();
  controller::Leader* AwakeLeader();

  bool OneIn(uint64_t odds) { return random_() % odds == 0; }
  int64_t Below(int64_t bound) { return static_cast<int64_t>(random_() % static_cast<uint64_t>(bound)); }
  Millis UpTo(Millis longest) { return Millis(Below(longest.count())); }

  void UseCluster();
  void Produce();
  void AddUpload();
  void TendUploads();
  void Operate(controller::Leader& lead);

  void Launch(Host& host);
  void Strike();
  void StrikeHost(Host& host);
  void Isolate(Host& host, bool SimulatedProcess::* state);
  void Crash(Host& host);
  Fault Mishandle(const Ops& ops);
  void BreakFor(bool& broken, Millis longest);

  const uint64_t seed_;
  std::mt19937_64 random_;
  SimulatedProcess outside_{simulation};  // Users, the network and chance.
  SimulatedBroker& broker_ = kafka->brokers["kafka:9092"];
  std::array<Host, 5> hosts_{{{""}, {""}, {"Minion_a"}, {"Minion_b"}, {"Minion_c"}}};
  Ledger ledger_;
  std::optional<Auditor> auditor_;
  std::map<size_t, Sending> sending_;  // By index in the ledger's uploads.
  int64_t serial_ = 0;
  bool stormy_ = false;
  bool store_down_ = false;
  uint64_t loss_odds_ = 0;
};

}  // namespace tamp::test
