#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "common/base/event_loop.h"
#include "common/base/log.h"
#include "common/metastore/metastore.h"

namespace tamp {

// Keeps a state machine up to date with part of the metastore: reads it, hands over the result, and reads again
// whenever the watch fires. One read runs at a time, so results arrive in order.
template <typename View>
class Watcher {
 public:
  using Read = std::function<Result<View>(const Watch&)>;

  // `prepare` and `deliver` run on the loop. What `prepare` returns runs away from it, and may block.
  // `fail`, if given, is told of errors other than an outage. After any error the read is tried again.
  Watcher(EventLoop& loop, std::function<Read()> prepare, std::function<void(View)> deliver,
          std::function<void(const Status&)> fail = {})
      : scope_(loop),
        prepare_(std::move(prepare)),
        deliver_(std::move(deliver)),
        fail_(std::move(fail)),
        watch_(std::make_shared<const Callback>(scope_.Trigger([this] { Refresh(); }))) {
    (*watch_)();
  }

 private:
  static constexpr Millis kRetryDelay{500};

  void Refresh() {
    stale_ = reading_;
    if (std::exchange(reading_, true)) return;
    scope_.Await([read = prepare_(), watch = watch_] { return read(watch); },
                 [this](Result<View> view) { OnRead(std::move(view)); });
  }

  void OnRead(Result<View> view) {
    reading_ = false;
    if (view.ok()) {
      last_error_.clear();
      if (stale_) (*watch_)();
      deliver_(std::move(*view));
      return;
    }
    const Status& error = view.status();
    scope_.Post([this] { Refresh(); }, kRetryDelay);
    if (fail_ && error.code() != Code::kUnavailable) return fail_(error);
    if (std::exchange(last_error_, error.message()) != error.message()) LogWarning("{}; trying again", error.message());
  }

  Scope scope_;
  std::function<Read()> prepare_;
  std::function<void(View)> deliver_;
  std::function<void(const Status&)> fail_;
  Watch watch_;
  bool reading_ = false;
  bool stale_ = false;
  std::string last_error_;
};

}  // namespace tamp
