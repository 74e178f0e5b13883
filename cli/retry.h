#pragma once

#include <algorithm>
#include <cstdint>
#include <thread>

#include "common/base/status.h"
#include "common/base/time.h"

namespace tamp::cli {

struct Patience {
  int64_t retries = 0;
  Millis first_backoff = Millis(250);  // Doubles with each retry.
};

// Repeats `call`, which gives a Status or a Result, while that is Unavailable and `go_on(error)` agrees.
template <typename Call, typename GoOn>
auto WithRetries(Patience patience, Call call, GoOn go_on) {
  constexpr Millis kMaxBackoff = std::chrono::seconds(8);
  for (Millis backoff = patience.first_backoff;; backoff = std::min(backoff * 2, kMaxBackoff)) {
    auto outcome = call();
    const Status& status = StatusOf(outcome);
    if (status.code() != Code::kUnavailable || patience.retries-- == 0 || !go_on(status)) return outcome;
    std::this_thread::sleep_for(backoff);
  }
}

template <typename Call>
auto WithRetries(Patience patience, Call call) {
  return WithRetries(patience, call, [](const Status& /*error*/) { return true; });
}

}  // namespace tamp::cli
