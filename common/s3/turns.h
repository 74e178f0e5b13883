#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace tamp::s3 {

// A semaphore that is held as a lock is. The standard one of g++ 12 can lose a wake-up.
class Turns {
 public:
  explicit Turns(int64_t count) : free_(count) {}

  void lock() {
    std::unique_lock guard(mutex_);
    freed_.wait(guard, [this] { return free_ > 0; });
    --free_;
  }

  void unlock() {
    const std::lock_guard guard(mutex_);
    ++free_;
    freed_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable freed_;
  int64_t free_;
};

}  // namespace tamp::s3
