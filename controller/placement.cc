#include "controller/placement.h"

#include <algorithm>

#include "controller/blame.h"
#include "controller/work_order.h"

namespace tamp::controller {
namespace {

// How long a subtask waits for the minion that is warm for it, before another has to rebuild what that one has.
constexpr Millis kWarmMinionWait = std::chrono::seconds(10);
// A minion lets no more attempts use its key indexes at once. With so many loads of any table, a table's second would
// only sit in a slot, or keep another table's first waiting.
constexpr int kMaxKeyedLoads = 6;

bool MayRun(const Worker& worker, const Subtask& subtask) {
  return subtask.task.minion_tag.empty() || std::ranges::count(worker.tags, subtask.task.minion_tag) > 0;
}

bool IsKeyedLoad(const Subtask& subtask, const Surroundings& around) {
  return around.table != nullptr && LoadsKeys(*around.table, subtask);
}

// Ingestion is brief, so it goes on for as long as the suspect has to wait for a rewrite anyway.
bool DelaysSuspect(const Worker& worker, const Subtask& subtask) {
  if (worker.kept_for == nullptr) return false;
  if (!subtask.ingests()) return true;
  const auto is_awaited = [&](const Subtask* other) {
    return !other->ingests() && !MayShare(*other, *worker.kept_for);
  };
  return !MayShare(subtask, *worker.kept_for) && std::ranges::none_of(worker.running, is_awaited);
}

bool HasRoom(const Worker& worker, const Subtask& subtask, const Surroundings& around) {
  if (!worker.HasSlot(subtask.ingests()) || !MayRun(worker, subtask) || DelaysSuspect(worker, subtask)) return false;
  const bool keyed = IsKeyedLoad(subtask, around);
  const bool crowded = std::ranges::count_if(worker.running, &Subtask::is_load) >= kMaxKeyedLoads;
  const int limit = subtask.task.max_per_minion;
  int of_its_task = 0;
  for (const Subtask* other : worker.running) {
    if (!MayShare(subtask, *other)) return false;
    if (keyed && crowded && around.loads.contains(other->id)) return false;
    if (limit > 0 && other->task.name == subtask.task.name && ++of_its_task >= limit) return false;
  }
  return true;
}

// The minion on which it has just failed may be the trouble.
bool MetTrouble(const Subtask& subtask, const Worker& worker) {
  return !subtask.info.empty() && worker.session == subtask.minion_session;
}

// The one with the most free slots and, among equals, the one that has waited longest.
Worker* LeastBusy(const Subtask& subtask, const Surroundings& around, std::span<Worker> workers) {
  const auto rank = [&](const Worker& worker) {
    return std::tuple(!MetTrouble(subtask, worker), worker.slots - std::ssize(worker.running), -worker.last_turn);
  };
  Worker* best = nullptr;
  for (Worker& worker : workers) {
    if ((best == nullptr || rank(worker) > rank(*best)) && HasRoom(worker, subtask, around)) best = &worker;
  }
  return best;
}

bool AwaitsOtherLoads(const Subtask& subtask, const SubtasksById& loads) {
  return std::ranges::any_of(loads, [&](const auto& entry) {
    const Subtask& other = *entry.second;
    if (&other == &subtask) return false;
    // The order of an undelete's loads decides their ties, so none passes one that is backing off.
    if (!subtask.spec.undeletes.empty() && !other.spec.undeletes.empty() && other.id < subtask.id) return true;
    // An upload needs every partition at once, which busy streams would never leave it. An import can wait for a gap.
    if (subtask.spec.partition && !other.spec.partition && other.ingests()) return true;
    return other.state == SubtaskState::kRunning && Overlap(subtask, other);
  });
}

// Empty if any minion is as good as another.
const std::string& WarmMinion(const Subtask& subtask, const Surroundings& around) {
  if (!IsKeyedLoad(subtask, around)) return subtask.spec.preferred_minion;
  const KeyState& keys = FindSet(*around.table, SetOf(subtask)).value_or(CurrentSet(*around.table)).keys;
  return subtask.spec.partition ? keys.Of(*subtask.spec.partition).loader : keys.loader;
}

Worker* WarmWorker(const Subtask& subtask, const Surroundings& around, std::span<Worker> workers) {
  const auto warm = std::ranges::find(workers, WarmMinion(subtask, around), &Worker::name);
  // After a failure the warm minion may be the trouble.
  return warm != workers.end() && MayRun(*warm, subtask) && subtask.info.empty() ? &*warm : nullptr;
}

}  // namespace

bool Worker::HasSlot(bool to_ingest) const {
  return std::ssize(running) < slots || (to_ingest && std::ranges::none_of(running, &Subtask::ingests));
}

bool WaitsItsTurn(const Subtask& subtask, const Surroundings& around) {
  return IsKeyedLoad(subtask, around) && AwaitsOtherLoads(subtask, around.loads);
}

Worker* Place(const Subtask& subtask, const Surroundings& around, std::span<Worker> workers) {
  Worker* any = LeastBusy(subtask, around, workers);
  if (any == nullptr || WaitsItsTurn(subtask, around)) return nullptr;
  Worker* warm = WarmWorker(subtask, around, workers);
  if (warm == nullptr) return any;
  if (HasRoom(*warm, subtask, around)) return warm;
  return around.now - subtask.task.created < kWarmMinionWait ? nullptr : any;
}

Worker* ChooseToEmpty(const Subtask& suspect, const Surroundings& around, std::span<Worker> workers) {
  // Keeping a minion for it could shut out the very loads that it waits for.
  if (WaitsItsTurn(suspect, around)) return nullptr;
  Worker* best = nullptr;
  for (Worker& worker : workers) {
    if (worker.slots > 0 && MayRun(worker, suspect) &&
        (best == nullptr || worker.running.size() < best->running.size()))
      best = &worker;
  }
  return best;
}

}  // namespace tamp::controller
