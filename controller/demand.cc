#include "controller/demand.h"

#include <algorithm>
#include <set>

#include "controller/leader.h"

namespace tamp::controller {
namespace {

TagDemand& DemandFor(Demand& demand, const std::string& tag) { return demand.by_tag[tag.empty() ? kAnyMinion : tag]; }

// `count` subtasks stand as this one does.
void AddWaiting(const Leader& leader, const Lane& lane, const Subtask& subtask, int64_t count, Demand& demand) {
  TagDemand& of_tag = DemandFor(demand, subtask.task.minion_tag);
  if (const std::optional<std::string> hold = leader.dispatcher.HoldOn(subtask)) {
    demand.held[{*hold, subtask.table_name, subtask.task.type}] += count;
    return;
  }
  const std::string& root = subtask.table_root;
  if (WaitsItsTurn(subtask, {leader.tables.FindByRoot(root), leader.queue.WorkOf(root).loads, leader.term.Now()}))
    return;
  of_tag.dispatchable += count;
  of_tag.tables.insert(subtask.table_name);
  const Instant since = std::max(subtask.task.created, leader.dispatcher.LastHeld(lane).value_or(Instant::min()));
  of_tag.oldest = std::min(of_tag.oldest.value_or(since), since);
}

}  // namespace

Demand SurveyDemand(const Leader& leader) {
  Demand demand{.by_tag = {{kAnyMinion, {}}, {kUntaggedMinion, {}}}};
  for (const auto& [session, minion] : leader.fleet.minions()) {
    const int64_t takes_work = leader.fleet.ModeOf(session) == MinionMode::kOnline && minion.slots > 0 ? 1 : 0;
    std::set<std::string> tags(leader.fleet.TagsOf(session).begin(), leader.fleet.TagsOf(session).end());
    tags.insert(kAnyMinion);
    for (const std::string& tag : tags) demand.by_tag[tag].minions += takes_work;
  }
  for (const Subtask* subtask : leader.queue.Running()) ++DemandFor(demand, subtask->task.minion_tag).running;
  for (const auto& [lane, waiting] : leader.queue.lanes()) {
    // Only loads are held one by one.
    if (lane.ingests) {
      for (const SubtaskId id : waiting) AddWaiting(leader, lane, *leader.queue.Find(id), 1, demand);
    } else {
      AddWaiting(leader, lane, *leader.queue.Find(*waiting.begin()), std::ssize(waiting), demand);
    }
  }
  return demand;
}

}  // namespace tamp::controller
