#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "common/base/event_loop.h"
#include "common/base/status.h"

namespace tamp::controller {

class Controller;
class Follower;
class Leader;

// How the server's threads reach the controller on its loop. Calls block.
class Gate {
 public:
  struct Role {
    bool stopped = false;
    bool leads = false;
    std::optional<std::string> other_leader_url;
    std::string obstacle;
  };

  // `controller` is read on the loop alone, and is null once the process is stopping.
  Gate(EventLoop& loop, const std::unique_ptr<Controller>& controller) : loop_(loop), controller_(controller) {}

  Role role() const;

  // Runs `use` on the loop, and returns once all that it saw or did is durable.
  Status WithLeader(const std::function<Status(Leader&)>& use) const;
  // The same without that wait, for figures that may run a little ahead.
  Status Peek(const std::function<void(Leader&)>& look) const;
  // Does nothing unless this controller stands by.
  void PeekFollower(const std::function<void(const Follower&)>& look) const;

 private:
  Status OnLoop(const std::function<Status()>& step) const;

  EventLoop& loop_;
  const std::unique_ptr<Controller>& controller_;
};

// A status that one thread waits for and another gives. If every copy of the giver goes unused, it is Unavailable.
class PendingStatus {
 public:
  PendingStatus();
  ~PendingStatus();

  // Call it once.
  std::function<void(const Status&)> TakeGiver();
  Status Wait(std::optional<Millis> timeout);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tamp::controller
