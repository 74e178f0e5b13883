#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <future>
#include <vector>

#include "common/base/status.h"

namespace tamp::archive {

// Makes the calls 0 to `count` - 1, several at a time, since each waits on the store. Gives an error if any has one.
inline Status CallSideBySide(size_t count, const std::function<Status(size_t)>& call) {
  constexpr size_t kMaxThreads = 8;
  std::atomic<size_t> next = 0;
  const auto work = [&]() -> Status {
    for (size_t index = next++; index < count; index = next++) TAMP_TRY(call(index));
    return {};
  };
  std::vector<std::future<Status>> others;
  for (size_t i = 1; i < std::min(count, kMaxThreads); ++i) others.push_back(std::async(std::launch::async, work));
  TAMP_TRY(work());
  for (std::future<Status>& other : others) TAMP_TRY(other.get());
  return {};
}

}  // namespace tamp::archive
