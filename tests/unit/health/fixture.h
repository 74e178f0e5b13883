#pragma once

#include <map>
#include <vector>

#include "common/health/monitor.h"
#include "common/health/providers.h"
#include "tests/support/results.h"

namespace tamp::health {

using std::chrono_literals::operator""s;
using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""min;

// A loop whose clock jumps. Blocking work runs at once, and may say how long it would have taken.
class SlowWorkLoop final : public EventLoop {
 public:
  Instant Now() const override { return now_; }
  void Post(Millis delay, Callback callback) override { events_.emplace(now_ + spent_ + delay, std::move(callback)); }
  void Offload(Callback work) override {
    work();
    spent_ = 0ms;
  }

  void Spend(Millis time) { spent_ = time; }

  void RunFor(Millis duration) {
    const Instant end = now_ + duration;
    while (!events_.empty() && events_.begin()->first <= end) {
      now_ = events_.begin()->first;
      events_.extract(events_.begin()).mapped()();
    }
    now_ = end;
  }

 private:
  Instant now_ = FromEpochMs(1'700'000'000'000);
  Millis spent_{0};
  std::multimap<Instant, Callback> events_;
};

// What stands behind a target. A probe meets it as it is when the probe begins.
struct Peer {
  Status answer;
  Millis delay{0};
  int probes = 0;
};

struct Recorder : Listener {
  void OnTransition(const Target& target, const TargetStatus& status) override {
    heard.push_back(status.state);
    react(target);
  }

  std::vector<State> heard;
  std::function<void(const Target&)> react = [](const Target&) {};
};

class MonitorTest : public testing::Test {
 protected:
  MonitorTest() {
    monitor_->AddProvider(errors_);
    monitor_->AddProvider(urls_);
    monitor_->AddListener(&recorder_);
  }

  static Target At(const std::string& address) { return {Category::kBroker, address}; }

  Status Ask(const std::string& address) {
    Peer& peer = peers_[address];
    ++peer.probes;
    loop_.Spend(peer.delay);
    return peer.answer;
  }

  void Track(const std::vector<std::string>& addresses, bool known_healthy = false) {
    std::map<Target, Tracking> targets;
    for (const std::string& address : addresses) {
      targets[At(address)] = {[this, address](Millis) { return Ask(address); }, known_healthy};
    }
    monitor_->Track(std::move(targets));
  }

  void Report(const std::string& address, const std::string& reason = "refused") {
    errors_->Report(At(address), reason, loop_.Now());
  }

  State StateOf(const std::string& address) const { return monitor_->statuses().at(At(address)).state; }
  std::string ReasonOf(const std::string& address) const { return monitor_->statuses().at(At(address)).reason; }

  // To within 100 ms. Gives up after an hour.
  Millis TimeUntil(const std::string& address, State state) {
    const Instant start = loop_.Now();
    for (loop_.RunFor(0ms); StateOf(address) != state && loop_.Now() - start < 60min;) loop_.RunFor(100ms);
    return loop_.Now() - start;
  }

  Millis TimeToRecoverFromAnError(const std::string& address) {
    Report(address);
    return TimeUntil(address, State::kHealthy);
  }

  SlowWorkLoop loop_;
  Metrics metrics_;
  std::map<std::string, Peer> peers_;
  Recorder recorder_;
  std::shared_ptr<ErrorSignals> errors_ = std::make_shared<ErrorSignals>();
  std::shared_ptr<UrlSignals> urls_ =
      std::make_shared<UrlSignals>(loop_, [this](const std::string& url, Millis) { return Ask(url); });
  std::unique_ptr<Monitor> monitor_ = std::make_unique<Monitor>(loop_, metrics_);
};

}  // namespace tamp::health
