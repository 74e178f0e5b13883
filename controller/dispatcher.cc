#include "controller/dispatcher.h"

#include <algorithm>
#include <set>

#include "controller/work_order.h"

namespace tamp::controller {

Dispatcher::Dispatcher(Term& term, Tables& tables, TaskQueue& queue, HealthGate& gate, Streams& streams, Fleet& fleet,
                       Controls& controls)
    : term_(term),
      tables_(tables),
      queue_(queue),
      gate_(gate),
      streams_(streams),
      fleet_(fleet),
      controls_(controls),
      scope_(term.loop) {
  queue_.on_change = fleet_.on_change = controls_.on_change = [this] { Wake(); };
}

std::optional<std::string> Dispatcher::HoldOn(const Subtask& subtask) const {
  const TableState* table = tables_.FindByRoot(subtask.table_root);
  if (table == nullptr || subtask.state != SubtaskState::kWaiting) return std::nullopt;
  if (auto hold = controls_.HoldOn(table->root, subtask.task.type, subtask.ingests())) return hold;
  if (const auto holds = gate_.HoldsOn(*table, subtask.task.type); !holds.empty()) return holds.front().reason;
  if (subtask.moves() && !InputsArePublished(*table, subtask)) return "its inputs are not yet published";
  const Streams::Pause* pause = streams_.HoldOn(subtask);
  return pause == nullptr ? std::nullopt : std::optional("its partition is paused: " + pause->reason);
}

// A restore takes each table to its last published version. Ids that the target has recorded must not be given out
// again.
bool Dispatcher::InputsArePublished(const TableState& table, const Subtask& subtask) const {
  const int64_t published = tables_.publisher().ProgressOf(table.root).version;
  return std::ranges::none_of(subtask.spec.segments, [&](const std::string& name) {
    const auto input = table.segments.find(name);
    return input != table.segments.end() && input->second.arrived_in > published;
  });
}

std::optional<Instant> Dispatcher::LastHeld(const Lane& lane) const {
  const auto found = last_held_.find(lane);
  return found == last_held_.end() ? std::nullopt : std::optional(found->second);
}

void Dispatcher::NoteHolds() {
  std::erase_if(last_held_, [&](const auto& entry) { return !queue_.lanes().contains(entry.first); });
  const auto is_held = [&](SubtaskId id) { return HoldOn(*queue_.Find(id)).has_value(); };
  for (const auto& [lane, waiting] : queue_.lanes()) {
    // Only loads are held one by one.
    if (lane.ingests ? std::ranges::all_of(waiting, is_held) : is_held(*waiting.begin()))
      last_held_[lane] = term_.Now();
  }
}

void Dispatcher::Tick() {
  NoteHolds();
  std::erase_if(minion_turns_, [&](const auto& entry) { return !fleet_.minions().contains(entry.first); });
  std::erase_if(lane_turns_, [&](const auto& entry) { return tables_.FindByRoot(entry.first.table_root) == nullptr; });
  if (!queue_.lanes().empty()) Wake();
}

void Dispatcher::Wake() {
  if (!std::exchange(awake_, true)) scope_.Post([this] { Dispatch(); });
}

std::vector<Worker> Dispatcher::Workers() const {
  std::map<std::string_view, std::vector<const Subtask*>> running;
  for (const Subtask* subtask : queue_.Running()) running[subtask->minion_session].push_back(subtask);
  std::vector<Worker> workers;
  for (const auto& [session, minion] : fleet_.minions()) {
    if (fleet_.ModeOf(session) != MinionMode::kOnline || minion.slots == 0) continue;
    const auto turn = minion_turns_.find(session);
    workers.push_back({session, minion.name, fleet_.TagsOf(session), fleet_.UsableSlots(session),
                       turn == minion_turns_.end() ? 0 : turn->second, std::move(running[session])});
  }
  return workers;
}

// A table's ingestion is one party, and the rest of its work another. Each slot goes to the party that holds the
// fewest, so long subtasks win no larger share than short ones. Among equals, lanes take turns. Suspects go first,
// because they need a minion that nothing else has been given to.
void Dispatcher::Dispatch() {
  awake_ = false;
  if (queue_.lanes().empty()) return;
  std::vector<Worker> workers = Workers();
  std::map<std::pair<std::string_view, bool>, int> held_slots;
  for (const Subtask* subtask : queue_.Running()) ++held_slots[{subtask->table_root, subtask->ingests()}];

  // The lanes here are the keys of `lane_turns_`, which outlast the queue's.
  using Rank = std::tuple<bool, int, int64_t>;
  const auto rank = [&](const Lane& lane) {
    return Rank(!lane.suspect, held_slots[{lane.table_root, lane.ingests}], lane_turns_.at(lane));
  };
  std::multimap<Rank, const Lane*> order;
  for (const auto& [lane, waiting] : queue_.lanes()) {
    const Lane& kept = lane_turns_.try_emplace(lane, 0).first->first;
    order.emplace(rank(kept), &kept);
  }
  while (!order.empty()) {
    const auto next = order.extract(order.begin());
    const Lane& lane = *next.mapped();
    // Another lane of its party may have been served since it was ranked.
    if (next.key() == rank(lane)) {
      if (!Serve(lane, workers)) continue;
      ++held_slots[{lane.table_root, lane.ingests}];
      lane_turns_.at(lane) = ++turn_;
    }
    order.emplace(rank(lane), &lane);
  }
}

// Takes one subtask off the lane, if any can go.
bool Dispatcher::Serve(const Lane& lane, std::vector<Worker>& workers) {
  const auto found = queue_.lanes().find(lane);
  const auto has_slot = [&](const Worker& worker) { return worker.HasSlot(lane.ingests); };
  if (found == queue_.lanes().end() || (!lane.suspect && std::ranges::none_of(workers, has_slot))) return false;
  const std::set<SubtaskId>& waiting = found->second;
  const Surroundings around{tables_.FindByRoot(lane.table_root), queue_.WorkOf(lane.table_root).loads, term_.Now()};
  for (auto id = waiting.begin(); id != waiting.end();) {
    const Subtask& subtask = *queue_.Find(*id);
    const bool held = HoldOn(subtask).has_value();
    if (Worker* worker = held ? nullptr : Place(subtask, around, workers)) {
      Assign(subtask, around.table, *worker);
      return true;
    }
    if (lane.suspect && !held && std::ranges::count(workers, nullptr, &Worker::kept_for) == std::ssize(workers)) {
      if (Worker* kept = ChooseToEmpty(subtask, around, workers)) kept->kept_for = &subtask;
    }
    // Subtasks overtake each other where each has its own partition or minion, or their tasks each have their own
    // limit.
    if (!subtask.spec.reads.empty() || (!subtask.spec.preferred_minion.empty() && !held)) {
      ++id;
    } else if (subtask.task.max_per_minion > 0 && !held) {
      id = waiting.upper_bound(queue_.tasks().at(subtask.task.name).subtasks.back()->id);
    } else {
      break;
    }
  }
  return false;
}

void Dispatcher::Assign(const Subtask& subtask, const TableState* table, Worker& worker) {
  Result<WorkOrder> order =
      table == nullptr ? Conflict("the table was deleted") : OrderFor(*table, subtask, term_.ids.ShortId());
  if (table != nullptr && order.ok() && subtask.moves())
    order = AsMove(std::move(*order), *table, tables_.FindByRoot(subtask.spec.target_root));
  if (table == nullptr || !order.ok()) return queue_.Finish(subtask.id, {SubtaskState::kDropped, order.status()});
  worker.last_turn = minion_turns_[worker.session] = ++turn_;
  worker.running.push_back(&subtask);
  if (worker.kept_for == &subtask) worker.kept_for = nullptr;
  queue_.Start(subtask.id, worker.session, std::string(worker.name), *order, table->version);
}

}  // namespace tamp::controller
