#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/base/event_loop.h"
#include "common/metastore/metastore.h"

namespace tamp {

// Holds a metastore session, and opens a new one whenever it ends.
class SessionKeeper {
 public:
  // `on_change` runs on the loop: with each new session, and with null when that one is over.
  SessionKeeper(EventLoop& loop, Connector connect, std::function<void(std::shared_ptr<Metastore>)> on_change);

  // Ends the session, and with it its ephemeral nodes. It takes effect after the caller has returned to the loop.
  void Restart();
  // Why there is no session, if that is known.
  const std::string& last_error() const { return last_error_; }

 private:
  void Connect();
  void CheckReach();

  EventLoop& loop_;
  Connector connect_;
  std::function<void(std::shared_ptr<Metastore>)> on_change_;
  std::unique_ptr<Scope> scope_;  // One for each session, so that an old session's events are dropped.
  std::shared_ptr<Metastore> session_;
  std::string last_error_;
};

}  // namespace tamp
