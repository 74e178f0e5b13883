#pragma once

#include <cstdint>
#include <functional>

#include "common/health/monitor.h"

namespace tamp::health {

// It does not shrink with the interval, so that a slow handshake always has the same chance.
inline constexpr Millis kProbeDeadline = std::chrono::seconds(5);
// More than overlap at an interval of 1 s, so only probes that ignore their deadline reach it.
inline constexpr int kMostRunningProbes = 8;

// Probes one target again and again. Each probe starts on time even if earlier ones are still waiting, so the target's
// return is seen within an interval. A probe that passes its deadline has failed, whatever it says later.
class Prober {
 public:
  // Never for a probe that a later one has overtaken. It may destroy the prober.
  using OnOutcome = std::function<void(const Status& outcome, Instant began)>;

  Prober(EventLoop& loop, OnOutcome on_outcome) : scope_(loop), on_outcome_(std::move(on_outcome)) {}

  void Start(Millis interval, Millis first_delay);
  // The probes that are running go unheard.
  void Stop();
  // The next probe is due this long after the last.
  void SetInterval(Millis interval);

  Probe probe;

 private:
  void Schedule(Millis delay);
  void Launch();
  void Settle(int64_t number, const Status& outcome, Instant began);

  Scope scope_;
  OnOutcome on_outcome_;
  Millis interval_{0};
  Instant waiting_since_;
  bool started_ = false;
  int64_t timer_ = 0;  // Tells the current timer from those that have been replaced.
  int64_t launched_ = 0;
  int64_t settled_ = 0;  // Probes up to this number have nothing more to say.
  int running_ = 0;      // Those past their deadline too, as each holds a thread.
};

}  // namespace tamp::health
