#include "common/metastore/session_keeper.h"

#include "common/base/log.h"

namespace tamp {
namespace {

constexpr Millis kReconnectDelay{250};
constexpr Millis kReachCheckInterval{1000};

}  // namespace

SessionKeeper::SessionKeeper(EventLoop& loop, Connector connect,
                             std::function<void(std::shared_ptr<Metastore>)> on_change)
    : loop_(loop),
      connect_(std::move(connect)),
      on_change_(std::move(on_change)),
      scope_(std::make_unique<Scope>(loop)) {
  Connect();
}

void SessionKeeper::Restart() {
  scope_ = std::make_unique<Scope>(loop_);
  scope_->Post([this] {
    on_change_(nullptr);
    // Closing a session can block.
    loop_.Offload([session = std::move(session_)] {});
    scope_->Post([this] { Connect(); }, kReconnectDelay);
  });
}

void SessionKeeper::Connect() {
  Callback on_expired = scope_->Trigger([this] {
    LogWarning("the metastore session expired; opening a new one");
    Restart();
  });
  scope_->Await([connect = connect_, on_expired = std::move(on_expired)] { return connect(on_expired); },
                [this](Result<std::shared_ptr<Metastore>> session) {
                  if (!session.ok()) {
                    const std::string& error = session.status().message();
                    if (std::exchange(last_error_, error) != error) LogWarning("{}; trying again", error);
                    return Restart();
                  }
                  last_error_.clear();
                  session_ = std::move(*session);
                  CheckReach();
                  on_change_(session_);
                });
}

void SessionKeeper::CheckReach() {
  if (!session_->LongUnreachable()) return scope_->Post([this] { CheckReach(); }, kReachCheckInterval);
  LogWarning("the metastore has been out of reach for too long; giving up this session");
  last_error_ = "the metastore is out of reach";
  Restart();
}

}  // namespace tamp
