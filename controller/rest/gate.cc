#include "controller/rest/gate.h"

#include <future>

#include "controller/controller.h"
#include "controller/leader.h"

namespace tamp::controller {
namespace {

constexpr Millis kDurableTimeout = std::chrono::seconds(20);

}  // namespace

struct PendingStatus::State {
  std::shared_ptr<std::promise<Status>> promise = std::make_shared<std::promise<Status>>();
  std::future<Status> future = promise->get_future();
};

PendingStatus::PendingStatus() : state_(std::make_unique<State>()) {}
PendingStatus::~PendingStatus() = default;

std::function<void(const Status&)> PendingStatus::TakeGiver() {
  return [promise = std::move(state_->promise)](const Status& status) { promise->set_value(status); };
}

Status PendingStatus::Wait(std::optional<Millis> timeout) {
  if (timeout && state_->future.wait_for(*timeout) != std::future_status::ready) {
    return Unavailable("the metastore does not answer; a change that was asked for may still take effect");
  }
  try {
    return state_->future.get();
  } catch (const std::future_error&) {
    return Unavailable("this controller lost the lead; a change that was asked for may or may not have taken effect");
  }
}

// No time-out: the loop never blocks, and `step` refers to the caller's stack.
Status Gate::OnLoop(const std::function<Status()>& step) const {
  PendingStatus done;
  loop_.Post(Millis(0), [&step, give = done.TakeGiver()] { give(step()); });
  return done.Wait(std::nullopt);
}

Gate::Role Gate::role() const {
  Role role;
  role.stopped = !OnLoop([&]() -> Status {
                    if (!controller_) return Unavailable("stopping");
                    role.leads = controller_->leader() != nullptr;
                    role.other_leader_url = controller_->other_leader_url();
                    role.obstacle = controller_->obstacle();
                    return {};
                  }).ok();
  return role;
}

Status Gate::Peek(const std::function<void(Leader&)>& look) const {
  return OnLoop([&]() -> Status {
    Leader* leader = controller_ ? controller_->leader() : nullptr;
    if (leader == nullptr) return Unavailable("this controller is not the leader");
    look(*leader);
    return {};
  });
}

void Gate::PeekFollower(const std::function<void(const Follower&)>& look) const {
  std::ignore = OnLoop([&] {
    if (controller_ && controller_->follower() != nullptr) look(*controller_->follower());
    return Status();
  });
}

Status Gate::WithLeader(const std::function<Status(Leader&)>& use) const {
  PendingStatus durable;
  TAMP_TRY(Peek([&](Leader& leader) {
    leader.journal.WhenDurable([status = use(leader), give = durable.TakeGiver()] { give(status); });
  }));
  return durable.Wait(kDurableTimeout);
}

}  // namespace tamp::controller
