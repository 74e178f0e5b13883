#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "common/base/time.h"

namespace tamp::health {

// Remembers how often a target has gone down again soon after it came back.
class Flapping {
 public:
  // Going down within this time of a recovery is a relapse. Each such time spent healthy forgives one.
  static constexpr Millis kSoon = std::chrono::minutes(1);
  static constexpr Millis kLongestTrial = std::chrono::minutes(5);

  void OnRecovered(Instant now) { recovered_ = now; }

  void OnDown(Instant now) {
    if (!recovered_) return;
    const int64_t forgiven = (now - *recovered_) / kSoon;
    relapses_ = std::clamp<int64_t>(forgiven > 0 ? relapses_ - forgiven : relapses_ + 1, 0, kMostRelapses);
  }

  // How long probes have to keep succeeding before the target counts as healthy.
  Millis Trial(Millis probe_interval) const {
    if (relapses_ <= kFreeRelapses) return Millis(0);
    return std::min(std::min(probe_interval, kLongestTrial) * (int64_t{1} << (relapses_ - kFreeRelapses)),
                    kLongestTrial);
  }

 private:
  static constexpr int64_t kFreeRelapses = 2;
  // Enough to reach the longest trial from an interval of 1 s.
  static constexpr int64_t kMostRelapses = kFreeRelapses + 9;

  std::optional<Instant> recovered_;
  int64_t relapses_ = 0;
};

}  // namespace tamp::health
