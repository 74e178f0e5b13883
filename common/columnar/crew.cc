#include "common/columnar/crew.h"

#include <system_error>
#include <thread>
#include <vector>

#include "common/columnar/arrow_file.h"

namespace tamp {

Status Crew::ForEach(size_t items, const std::function<Status(size_t)>& work, const Task& last) {
  const std::function<Status(size_t)> work_then_last = [&](size_t item) {
    return item < items ? work(item) : InOrder(item, 0, last);
  };
  next_item_ = 0;
  std::vector<std::jthread> helpers;
  try {
    for (int i = 1; i < threads_; ++i) helpers.emplace_back([&] { Serve(items + 1, work_then_last); });
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads do the same work.
  }
  Serve(items + 1, work_then_last);
  helpers.clear();
  tasks_.clear();
  begun_.clear();
  return error_;
}

void Crew::Serve(size_t items, const std::function<Status(size_t)>& work) {
  Lock lock(mutex_);
  while (!Stopping()) {
    if (!tasks_.empty()) {
      RunQueuedTask(lock);
    } else if (next_item_ < items) {
      const size_t item = next_item_++;
      begun_.try_emplace(item);
      Run([&] { return work(item); }, lock);
      begun_[item].done = true;
      RunReadySteps(lock);
    } else if (running_ > 0) {
      Wait(lock);
    } else {
      break;
    }
  }
  changed_.notify_all();
}

Status Crew::InOrder(size_t item, int64_t bytes, Task step) {
  Lock lock(mutex_);
  std::deque<Step>& steps = begun_[item].steps;
  steps.push_back({std::move(step), bytes});
  waiting_bytes_ += bytes;
  RunReadySteps(lock);
  while (!Stopping()) {
    const bool must_wait = waiting_bytes_ > max_waiting_bytes_ && !steps.empty();
    // One task may stay queued: taking it in the middle of an item would hold up the steps of all later items.
    if (tasks_.size() > (must_wait ? 0 : idle_ + 1)) {
      RunQueuedTask(lock);
    } else if (must_wait) {
      Wait(lock);
    } else {
      break;
    }
  }
  return error_;
}

void Crew::Post(Task task) {
  const Lock lock(mutex_);
  tasks_.push_back(std::move(task));
  changed_.notify_all();
}

void Crew::Run(Task task, Lock& lock) {
  ++running_;
  lock.unlock();
  const Status status = Guarded(task);
  task = nullptr;
  lock.lock();
  --running_;
  if (error_.ok()) error_ = status;
  changed_.notify_all();
}

void Crew::RunQueuedTask(Lock& lock) {
  Task task = std::move(tasks_.front());
  tasks_.pop_front();
  Run(std::move(task), lock);
}

void Crew::RunReadySteps(Lock& lock) {
  if (running_steps_) return;
  running_steps_ = true;
  while (!begun_.empty() && !Stopping()) {
    Item& earliest = begun_.begin()->second;
    if (!earliest.steps.empty()) {
      Step step = std::move(earliest.steps.front());
      earliest.steps.pop_front();
      Run(std::move(step.run), lock);
      waiting_bytes_ -= step.bytes;
    } else if (earliest.done) {
      begun_.erase(begun_.begin());
    } else {
      break;
    }
  }
  running_steps_ = false;
}

void Crew::Wait(Lock& lock) {
  ++idle_;
  changed_.wait(lock);
  --idle_;
}

bool Crew::Stopping() {
  if (error_.ok() && cancelled_) {
    error_ = Cancelled("the work was cancelled");
    changed_.notify_all();
  }
  return !error_.ok();
}

}  // namespace tamp
