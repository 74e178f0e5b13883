#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <mutex>

#include "common/base/status.h"

namespace tamp {

// The threads of one job. They work on numbered items at once, pass the results on in the items' order, and share
// the tasks that this gives rise to. No thread has a fixed role, so all stay busy whichever stage is the slowest, and
// a producer that gets ahead is made to run tasks or to wait, which bounds the memory in flight.
class Crew {
 public:
  using Task = std::function<Status()>;

  Crew(int threads, int64_t waiting_bytes, const std::atomic<bool>& cancelled)
      : threads_(threads), max_waiting_bytes_(waiting_bytes), cancelled_(cancelled) {}

  // Calls `work` for each item, and `last` as the final step in order. Returns once every task has ended too, or with
  // the first error once every thread has stopped.
  Status ForEach(size_t items, const std::function<Status(size_t item)>& work, const Task& last);

  // For `work` to call. Steps run one at a time: those of earlier items first, then in the order of these calls.
  // `bytes` is what the step holds until then. An error means that the whole crew is stopping.
  Status InOrder(size_t item, int64_t bytes, Task step);

  // Queues a task for any thread.
  void Post(Task task);

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Step {
    Task run;
    int64_t bytes = 0;
  };
  struct Item {
    std::deque<Step> steps;
    bool done = false;
  };

  void Serve(size_t items, const std::function<Status(size_t)>& work);
  void Run(Task task, Lock& lock);
  void RunQueuedTask(Lock& lock);
  void RunReadySteps(Lock& lock);
  void Wait(Lock& lock);
  bool Stopping();

  const int threads_;
  const int64_t max_waiting_bytes_;
  const std::atomic<bool>& cancelled_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Status error_;
  std::deque<Task> tasks_;
  std::map<size_t, Item> begun_;  // Until an item is done and its steps have run.
  size_t next_item_ = 0;
  int64_t waiting_bytes_ = 0;
  bool running_steps_ = false;
  size_t running_ = 0;
  size_t idle_ = 0;
};

}  // namespace tamp
