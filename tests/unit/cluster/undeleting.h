#pragma once

#include "controller/undelete.h"
#include "tests/cluster/fixture.h"

namespace tamp::test {

// It is filled if the undelete is refused, or its reply arrives.
using PendingUndelete = std::shared_ptr<std::optional<Result<controller::UndeleteResult>>>;

// What the route does.
inline PendingUndelete StartUndelete(controller::Leader& leader, std::string_view table, Instant since,
                                     const controller::UndeleteLimits& limits = {}, bool dry_run = false) {
  auto reply = std::make_shared<PendingUndelete::element_type>();
  const Status started = [&]() -> Status {
    TAMP_ASSIGN(controller::UndeleteSurvey survey, controller::SurveyRemoved(leader, table, since));
    TAMP_TRY(LookUpFiles(*leader.term.stores.deep, survey));
    return Undelete(leader, survey, dry_run, [reply](const auto& result) { reply->emplace(result); }, limits);
  }();
  if (!started.ok()) reply->emplace(started);
  return reply;
}

inline Result<controller::UndeleteResult> AwaitUndelete(Simulation& simulation, const PendingUndelete& undelete) {
  simulation.RunUntil([&] { return undelete->has_value(); });
  return **undelete;
}

}  // namespace tamp::test
