#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "common/base/time.h"

namespace tamp {

using Callback = std::function<void()>;

// The one thread that a state machine lives on, with its clock. Servers run a real one; tests step a simulated one.
// Every method is safe from any thread.
class EventLoop {
 public:
  virtual ~EventLoop() = default;

  virtual Instant Now() const = 0;
  // Callbacks with the same delay run in the order that they were posted.
  virtual void Post(Millis delay, Callback callback) = 0;
  // Runs work that may block, away from the loop.
  virtual void Offload(Callback work) = 0;
};

// An object's handle on its loop. Once the object is gone its callbacks are dropped, so they may capture `this`.
// Blocking work outlives the object, and has to own all that it uses.
class Scope {
 public:
  explicit Scope(EventLoop& loop) : loop_(loop) {}
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  EventLoop& loop() const { return loop_; }
  Instant Now() const { return loop_.Now(); }

  void Post(Callback callback, Millis delay = Millis(0)) const { loop_.Post(delay, Guard(std::move(callback))); }

  // A function that any thread may call, at any time, to have `callback` run on the loop.
  Callback Trigger(Callback callback) const {
    return [&loop = loop_, guarded = Guard(std::move(callback))] { loop.Post(Millis(0), guarded); };
  }

  // Runs `work` away from the loop, then `then` with its result on the loop.
  template <typename Work, typename Then>
  void Await(Work work, Then then) const {
    loop_.Offload(
        [&loop = loop_, alive = std::weak_ptr(alive_), work = std::move(work), then = std::move(then)]() mutable {
          auto result = std::make_shared<decltype(work())>(work());
          loop.Post(Millis(0), [alive, result = std::move(result), then = std::move(then)]() mutable {
            if (!alive.expired()) then(std::move(*result));
          });
        });
  }

 private:
  Callback Guard(Callback callback) const {
    return [alive = std::weak_ptr(alive_), callback = std::move(callback)] {
      if (!alive.expired()) callback();
    };
  }

  EventLoop& loop_;
  std::shared_ptr<const bool> alive_ = std::make_shared<const bool>(true);
};

}  // namespace tamp
