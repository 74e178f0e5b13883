#pragma once

#include <functional>
#include <map>
#include <memory>

#include "common/base/event_loop.h"
#include "common/metastore/embedded.h"

// A cluster's world in one thread: a clock that jumps, processes that can be frozen, and a metastore that loses things.
namespace tamp::test {

class SimulatedProcess;
using Ops = std::vector<Op>;

class Simulation {
 public:
  explicit Simulation(Instant start) : now_(start) {}

  Instant now() const { return now_; }
  EmbeddedMetastore& metastore() const { return *metastore_; }

  // Runs events until `done`, and throws if that takes more than ten simulated minutes.
  void RunUntil(const std::function<bool()>& done);
  void RunFor(Millis duration);
  // Runs the next event, unless it falls after the deadline.
  bool Step(Instant deadline);
  // As if every process had been asleep.
  void Jump(Millis duration) { now_ += duration; }

  // How long the next piece of blocking work takes.
  std::function<Millis(const SimulatedProcess&)> latency = [](const SimulatedProcess&) { return Millis(0); };
  // Hears of each transaction that reaches the metastore.
  std::function<void(const SimulatedProcess& sender, const Ops&, bool landed)> on_transaction =
      [](const SimulatedProcess&, const Ops&, bool) {};

 private:
  friend class SimulatedProcess;

  Instant now_;
  std::shared_ptr<EmbeddedMetastore> metastore_ = std::make_shared<EmbeddedMetastore>();
  std::multimap<Instant, std::pair<const SimulatedProcess*, Callback>> events_;
};

enum class Fault : uint8_t {
  kNone,
  kLoseRequest,
  kLoseReply,
  kDelayRequest,  // The caller hears Unavailable, and the request arrives when DeliverDelayed says so.
};

// Blocking work runs as one event.
class SimulatedProcess : public EventLoop {
 public:
  explicit SimulatedProcess(Simulation& simulation) : simulation_(simulation) {}
  ~SimulatedProcess() override;

  Instant Now() const override { return simulation_.now(); }
  void Post(Millis delay, Callback callback) override;
  void Offload(Callback work) override { Post(simulation_.latency(*this), std::move(work)); }

  Connector connector();
  void ExpireSession();
  Status DeliverDelayed();

  bool frozen = false;
  bool cut_off = false;  // From the metastore.
  std::function<Fault(const std::vector<Op>&)> fault = [](const std::vector<Op>&) { return Fault::kNone; };

 private:
  class Link;

  Simulation& simulation_;
  std::weak_ptr<Metastore> session_;
  std::vector<Op> delayed_;
};

}  // namespace tamp::test
