#include "common/base/thread_loop.h"

#include <future>

namespace tamp {

ThreadLoop::ThreadLoop() : thread_([this] { RunCallbacks(); }) {}

ThreadLoop::~ThreadLoop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  callback_posted_.notify_all();
  work_posted_.notify_all();
  thread_.join();
  for (std::thread& worker : workers_) worker.join();
  // What a callback owns may post as it is destroyed, so this has to happen while the members still exist.
  std::exchange(callbacks_, {}).clear();
}

void ThreadLoop::Post(Millis delay, Callback callback) {
  const std::lock_guard lock(mutex_);
  if (stopping_) return;
  callbacks_.emplace(std::chrono::steady_clock::now() + delay, std::move(callback));
  callback_posted_.notify_one();
}

void ThreadLoop::Offload(Callback work) {
  const std::lock_guard lock(mutex_);
  if (stopping_) return;
  work_.push_back(std::move(work));
  if (work_.size() > idle_workers_) workers_.emplace_back([this] { RunWork(); });
  work_posted_.notify_one();
}

void ThreadLoop::Run(const Callback& callback) {
  const auto done = std::make_shared<std::promise<void>>();
  Post(Millis(0), [&callback, done] {
    callback();
    done->set_value();
  });
  done->get_future().wait();
}

void ThreadLoop::RunCallbacks() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    if (callbacks_.empty()) {
      callback_posted_.wait(lock);
    } else if (const auto due = callbacks_.begin()->first; due > std::chrono::steady_clock::now()) {
      callback_posted_.wait_until(lock, due);
    } else {
      Callback callback = std::move(callbacks_.extract(callbacks_.begin()).mapped());
      lock.unlock();
      callback();
      callback = nullptr;
      lock.lock();
    }
  }
}

void ThreadLoop::RunWork() {
  std::unique_lock lock(mutex_);
  while (true) {
    ++idle_workers_;
    work_posted_.wait(lock, [this] { return stopping_ || !work_.empty(); });
    --idle_workers_;
    if (work_.empty()) return;
    Callback work = std::move(work_.front());
    work_.pop_front();
    lock.unlock();
    work();
    work = nullptr;
    lock.lock();
  }
}

}  // namespace tamp
