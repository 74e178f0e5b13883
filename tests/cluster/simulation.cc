#include "tests/cluster/simulation.h"

#include <algorithm>
#include <stdexcept>

namespace tamp::test {

bool Simulation::Step(Instant deadline) {
  const auto next = std::ranges::find_if(events_, [](const auto& event) { return !event.second.first->frozen; });
  if (next == events_.end() || next->first > deadline) return false;
  now_ = std::max(now_, next->first);
  events_.extract(next).mapped().second();
  return true;
}

void Simulation::RunUntil(const std::function<bool()>& done) {
  const Instant deadline = now_ + std::chrono::minutes(10);
  while (!done()) {
    if (!Step(deadline)) throw std::runtime_error("the simulated cluster is stuck");
  }
}

void Simulation::RunFor(Millis duration) {
  const Instant deadline = now_ + duration;
  while (Step(deadline)) {
  }
  now_ = deadline;
}

class SimulatedProcess::Link final : public Metastore {
 public:
  Link(SimulatedProcess& process, std::shared_ptr<Metastore> session)
      : process_(process), session_(std::move(session)) {}

  Result<std::optional<Node>> Get(const std::string& path, const Watch& watch) override {
    TAMP_TRY(Reach());
    return session_->Get(path, watch);
  }
  Result<std::vector<std::optional<Node>>> GetMany(const std::vector<std::string>& paths) override {
    TAMP_TRY(Reach());
    return session_->GetMany(paths);
  }
  Result<std::vector<std::string>> List(const std::string& path, const Watch& watch) override {
    TAMP_TRY(Reach());
    return session_->List(path, watch);
  }

  Status Multi(const std::vector<Op>& ops) override {
    TAMP_TRY(Reach());
    const Fault fault = process_.fault(ops);
    if (fault == Fault::kNone) return Deliver(ops);
    if (fault == Fault::kLoseReply) static_cast<void>(Deliver(ops));
    if (fault == Fault::kDelayRequest) process_.delayed_ = ops;
    return Unavailable("connection loss");
  }

 private:
  Status Reach() const { return process_.cut_off ? Unavailable("connection loss") : Status(); }

  Status Deliver(const Ops& ops) {
    Status status = session_->Multi(ops);
    process_.simulation_.on_transaction(process_, ops, status.ok());
    return status;
  }

  SimulatedProcess& process_;
  std::shared_ptr<Metastore> session_;
};

SimulatedProcess::~SimulatedProcess() {
  ExpireSession();
  std::erase_if(simulation_.events_, [this](const auto& event) { return event.second.first == this; });
}

void SimulatedProcess::Post(Millis delay, Callback callback) {
  simulation_.events_.emplace(Now() + delay, std::pair(this, std::move(callback)));
}

Connector SimulatedProcess::connector() {
  return [this](const Callback& on_expired) -> Result<std::shared_ptr<Metastore>> {
    if (cut_off) return Unavailable("connection refused");
    const std::shared_ptr<Metastore> session = simulation_.metastore().Connect(on_expired);
    session_ = session;
    return std::make_shared<Link>(*this, session);
  };
}

void SimulatedProcess::ExpireSession() {
  if (const auto session = session_.lock()) simulation_.metastore().Expire(*session);
}

Status SimulatedProcess::DeliverDelayed() {
  TAMP_CHECK(!delayed_.empty());
  return simulation_.metastore().Connect({})->Multi(std::exchange(delayed_, {}));
}

}  // namespace tamp::test
