#include "controller/placement.h"

#include <algorithm>
#include <set>

#include "controller/work_order.h"

namespace tamp::controller {
namespace {

// How long a load waits for the minion whose key index is warm, before another has to read the table's keys.
constexpr Millis kWarmMinionWait = std::chrono::seconds(10);

using Sessions = std::set<std::string_view>;

bool MayRun(const MinionRecord& minion, const Subtask& subtask) {
  return subtask.task.minion_tag.empty() || std::ranges::count(minion.tags, subtask.task.minion_tag) > 0;
}

// The minion on which a read has just failed may be the one that cannot reach the broker.
bool MetTrouble(const Subtask& subtask, const std::string& session) {
  return !subtask.spec.reads.empty() && !subtask.info.empty() && session == subtask.minion_session;
}

// The one with the most free slots and, among equals, the one that has waited longest.
const std::string* LeastBusy(const Subtask& subtask, const Fleet& fleet, const Sessions& excluded) {
  const std::string* best = nullptr;
  std::tuple<bool, int, int64_t> best_rank;
  for (const auto& [session, minion] : fleet.minions) {
    const int free_slots = minion.slots - fleet.running.at(session);
    if (free_slots <= 0 || !MayRun(minion, subtask) || excluded.contains(session)) continue;
    const auto turn = fleet.last_turn.find(session);
    const std::tuple<bool, int, int64_t> rank(!MetTrouble(subtask, session), free_slots,
                                              turn == fleet.last_turn.end() ? 0 : -turn->second);
    if (best == nullptr || rank > best_rank) std::tie(best, best_rank) = std::pair(&session, rank);
  }
  return best;
}

const std::string* PlaceKeyedLoad(const Subtask& subtask, const TableState& table, const TaskQueue& queue,
                                  const Fleet& fleet, Instant now) {
  // A minion has one index for the table, so a second load there would only sit in a slot.
  Sessions loading;
  for (const Subtask* other : queue.Unfinished(table.root)) {
    if (other == &subtask || !other->is_load()) continue;
    const bool running = other->state == SubtaskState::kRunning;
    // A file needs every partition at once, which busy streams would never leave it.
    const bool goes_first = subtask.spec.partition && !other->spec.partition;
    if (goes_first || (running && Overlap(subtask, *other))) return nullptr;
    if (running) loading.insert(other->minion_session);
  }
  const KeyState& keys = FindSet(table, SetOf(subtask)).value_or(CurrentSet(table)).keys;
  const std::string& loader = subtask.spec.partition ? keys.Of(*subtask.spec.partition).loader : keys.loader;
  const auto warm = std::ranges::find(fleet.minions, loader, [](const auto& entry) { return entry.second.name; });
  // After a failure the warm minion may be the trouble.
  if (warm != fleet.minions.end() && MayRun(warm->second, subtask) && subtask.info.empty()) {
    if (fleet.running.at(warm->first) < warm->second.slots && !loading.contains(warm->first)) return &warm->first;
    if (now - subtask.task.created < kWarmMinionWait) return nullptr;
  }
  return LeastBusy(subtask, fleet, loading);
}

// The order of an undelete's loads decides their ties, so none passes one that is backing off.
bool AwaitsEarlierUndelete(const Subtask& subtask, const TaskQueue& queue) {
  return !subtask.spec.undeletes.empty() &&
         std::ranges::any_of(queue.Unfinished(subtask.table_root), [&](const Subtask* other) {
           return other->id < subtask.id && !other->spec.undeletes.empty();
         });
}

}  // namespace

const std::string* Place(const Subtask& subtask, const TableState* table, const TaskQueue& queue, const Fleet& fleet,
                         Instant now) {
  const std::string* any = LeastBusy(subtask, fleet, {});
  if (any == nullptr || table == nullptr || !LoadsKeys(*table, subtask)) return any;
  if (AwaitsEarlierUndelete(subtask, queue)) return nullptr;
  return PlaceKeyedLoad(subtask, *table, queue, fleet, now);
}

}  // namespace tamp::controller
