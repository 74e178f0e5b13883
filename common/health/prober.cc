#include "common/health/prober.h"

#include <algorithm>

namespace tamp::health {

void Prober::Start(Millis interval, Millis first_delay) {
  started_ = true;
  interval_ = interval;
  waiting_since_ = scope_.Now() - (interval - first_delay);
  Schedule(first_delay);
}

void Prober::Stop() {
  started_ = false;
  ++timer_;
  settled_ = launched_;
}

void Prober::SetInterval(Millis interval) {
  if (!started_ || interval == interval_) return;
  const Millis waited = scope_.Now() - waiting_since_;
  // A first probe that is due at once stays so.
  const bool due = waited >= std::exchange(interval_, interval);
  Schedule(due ? Millis(0) : std::clamp(interval - waited, Millis(0), interval));
}

void Prober::Schedule(Millis delay) {
  scope_.Post(
      [this, timer = ++timer_] {
        if (timer == timer_) Launch();
      },
      delay);
}

void Prober::Launch() {
  const Instant began = waiting_since_ = scope_.Now();
  Schedule(interval_);
  if (running_ >= kMostRunningProbes) {
    // A probe that is within its deadline may yet succeed, and is not to be overtaken by one that never ran.
    if (settled_ == launched_) Settle(++launched_, Unavailable("{} probes still hang", running_), began);
    return;
  }
  const int64_t number = ++launched_;
  ++running_;
  scope_.Await([run = probe] { return run(kProbeDeadline); },
               [this, number, began](const Status& outcome) {
                 --running_;
                 Settle(number, outcome, began);
               });
  scope_.Post([this, number,
               began] { Settle(number, Unavailable("no answer within {}", FormatPeriod(kProbeDeadline)), began); },
              kProbeDeadline);
}

void Prober::Settle(int64_t number, const Status& outcome, Instant began) {
  if (number <= settled_) return;
  settled_ = number;
  const OnOutcome tell = on_outcome_;
  tell(outcome, began);
}

}  // namespace tamp::health
