#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "common/base/event_loop.h"

namespace tamp {

// An event loop on its own thread, with the wall clock. Blocking work never queues: it gets an idle or a new thread.
class ThreadLoop final : public EventLoop {
 public:
  ThreadLoop();
  // Drops the callbacks that have not run, and waits for blocking work.
  ~ThreadLoop() override;

  Instant Now() const override { return WallClock(); }
  void Post(Millis delay, Callback callback) override;
  void Offload(Callback work) override;

  // Runs `callback` on the loop and waits for it. Not for the loop's own thread.
  void Run(const Callback& callback);

 private:
  void RunCallbacks();
  void RunWork();

  std::mutex mutex_;
  bool stopping_ = false;
  std::condition_variable callback_posted_;
  std::multimap<std::chrono::steady_clock::time_point, Callback> callbacks_;
  std::condition_variable work_posted_;
  std::deque<Callback> work_;
  size_t idle_workers_ = 0;
  std::vector<std::thread> workers_;
  std::thread thread_;
};

}  // namespace tamp
