#include "controller/task_queue.h"

#include <algorithm>

#include "common/catalog/layout.h"

namespace tamp::controller {
namespace {

constexpr size_t kMaxInfoBytes = 1000;
constexpr Metric kFinished{"tamp_subtasks_finished_total", "Subtasks that ended, by outcome."};

TaskQueue::Lane LaneOf(const Subtask& subtask) {
  return {subtask.table_root, subtask.task.type, subtask.task.minion_tag};
}

const char* OutcomeLabel(SubtaskState state) {
  if (state == SubtaskState::kCompleted) return "completed";
  if (state == SubtaskState::kDropped) return "dropped";
  return state == SubtaskState::kTimedOut ? "timed_out" : "failed";
}

template <typename Map, typename Key>
void EraseMember(Map& sets, const Key& key, SubtaskId id) {
  const auto found = sets.find(key);
  if (found == sets.end()) return;
  found->second.erase(id);
  if (found->second.empty()) sets.erase(found);
}

}  // namespace

TaskQueue::TaskQueue(Term& term, std::vector<Subtask> stored) : term_(term), scope_(term.loop) {
  std::map<SubtaskId, Subtask*> in_order;
  for (Subtask& subtask : stored) in_order[subtask.id] = &subtask;
  for (const auto& [id, subtask] : in_order) Insert(std::move(*subtask));
}

const Subtask* TaskQueue::Find(SubtaskId id) const {
  const auto found = subtasks_.find(id);
  return found == subtasks_.end() ? nullptr : &found->second;
}

std::vector<const Subtask*> TaskQueue::Unfinished(std::string_view table_root) const {
  std::vector<const Subtask*> subtasks;
  if (const auto found = unfinished_.find(table_root); found != unfinished_.end()) {
    for (const SubtaskId id : found->second) subtasks.push_back(Find(id));
  }
  return subtasks;
}

const Subtask& TaskQueue::Add(Subtask subtask) {
  const SubtaskId id = subtask.id = next_id_;
  const auto task = tasks_.find(subtask.task.name);
  subtask.name = fmt::format("{}_{}", subtask.task.name, task == tasks_.end() ? 0 : task->second.subtasks.size());
  Transaction ops{Op::Create(layout::SubtaskNode(id), Encode(subtask))};
  Insert(std::move(subtask));
  if (AloneInPage(id)) ops.insert(ops.begin(), Op::Create(layout::SubtaskPage(id)));
  term_.journal.Submit(std::move(ops));
  on_change();
  return subtasks_.at(id);
}

void TaskQueue::Start(SubtaskId id, const std::string& minion_session, const std::string& minion_name,
                      const WorkOrder& order, int64_t table_version) {
  int64_t input_keys = 0;
  if (!subtasks_.at(id).spec.segments.empty()) {
    for (const Segment& input : order.inputs) input_keys += StandingOf(input, order.keys).live;
  }
  Update(id, {Op::Create(layout::Assignment(minion_session, order.attempt_id), Encode(order))}, [&](Subtask& subtask) {
    subtask.state = SubtaskState::kRunning;
    ++subtask.attempts;
    subtask.attempt_id = order.attempt_id;
    subtask.table_version = table_version;
    subtask.input_keys = input_keys;
    subtask.minion_session = minion_session;
    subtask.minion_name = minion_name;
    subtask.started = term_.Now();
    subtask.retry_at.reset();
  });
}

void TaskQueue::Retry(SubtaskId id, const Status& error, Instant not_before, Transaction together) {
  Update(id, std::move(together), [&](Subtask& subtask) {
    subtask.state = SubtaskState::kWaiting;
    subtask.retry_at = not_before;
    subtask.info = Prefix(error.message(), kMaxInfoBytes);
  });
  on_change();
}

void TaskQueue::Requeue(SubtaskId id, std::string_view trouble, Transaction together) {
  Update(id, std::move(together), [&](Subtask& subtask) {
    subtask.info = Prefix(trouble, kMaxInfoBytes);
    subtask.state = SubtaskState::kWaiting;
    --subtask.attempts;
  });
  on_change();
}

void TaskQueue::WindDown(SubtaskId id) {
  Subtask& subtask = subtasks_.at(id);
  if (subtask.state != SubtaskState::kRunning || std::exchange(subtask.winding_down, true)) return;
  term_.journal.Submit({Op::Create(layout::WindDown(subtask.minion_session, subtask.attempt_id)),
                        Op::Set(layout::SubtaskNode(id), Encode(subtask))});
}

void TaskQueue::Finish(SubtaskId id, const Outcome& outcome, Transaction together) {
  Update(id, std::move(together), [&](Subtask& subtask) {
    subtask.state = outcome.state;
    subtask.finished = term_.Now();
    subtask.retry_at.reset();
    subtask.info = outcome.error.ok() ? "Succeeded" : Prefix(outcome.error.message(), kMaxInfoBytes);
    if (outcome.proposal != nullptr) subtask.result = outcome.proposal->result;
  });
  const Subtask& subtask = subtasks_.at(id);
  term_.metrics.Count(
      kFinished,
      {{"table", subtask.table_name}, {"task_type", subtask.task.type}, {"outcome", OutcomeLabel(outcome.state)}});
  for (const auto& listener : on_finish) listener(subtask, outcome);
  on_change();
}

void TaskQueue::DropClaimants(std::string_view table_root, const std::vector<std::string>& segments,
                              std::string_view why) {
  const std::set<std::string_view> removed(segments.begin(), segments.end());
  for (const Subtask* subtask : Unfinished(table_root)) {
    const std::vector<std::string>& inputs = subtask->spec.segments;
    const auto lost = std::ranges::find_if(inputs, [&](const std::string& name) { return removed.contains(name); });
    if (lost != inputs.end()) Finish(subtask->id, {SubtaskState::kDropped, Conflict("its input {} {}", *lost, why)});
  }
}

void TaskQueue::Forget(SubtaskId id) {
  const Subtask& subtask = subtasks_.at(id);
  TAMP_CHECK(!subtask.unfinished());
  Transaction ops{Op::Delete(layout::SubtaskNode(id))};
  if (AloneInPage(id)) ops.push_back(Op::Delete(layout::SubtaskPage(id)));
  term_.journal.Submit(std::move(ops));

  const auto task = tasks_.find(subtask.task.name);
  std::vector<const Subtask*>& members = task->second.subtasks;
  members.erase(std::find(members.rbegin(), members.rend(), &subtask).base() - 1);
  if (members.empty()) tasks_.erase(task);
  subtasks_.erase(id);
}

void TaskQueue::Insert(Subtask subtask) {
  next_id_ = subtask.id + 1;
  const Subtask& stored = subtasks_[next_id_ - 1] = std::move(subtask);
  Task& task = tasks_[stored.task.name];
  task.info = stored.task;
  task.subtasks.push_back(&stored);
  Index(stored);
}

void TaskQueue::Update(SubtaskId id, Transaction together, const std::function<void(Subtask&)>& change) {
  Subtask& subtask = subtasks_.at(id);
  TAMP_CHECK(subtask.unfinished());
  // This is also the check of the attempt: the transaction fails if the assignment is no longer there.
  if (subtask.state == SubtaskState::kRunning) {
    together.push_back(Op::Delete(layout::Assignment(subtask.minion_session, subtask.attempt_id)));
  }
  if (std::exchange(subtask.winding_down, false)) {
    together.push_back(Op::Delete(layout::WindDown(subtask.minion_session, subtask.attempt_id)));
  }
  Unindex(subtask);
  change(subtask);
  Index(subtask);
  together.push_back(Op::Set(layout::SubtaskNode(id), Encode(subtask)));
  term_.journal.Submit(std::move(together));
}

void TaskQueue::Index(const Subtask& subtask) {
  if (!subtask.unfinished()) return;
  unfinished_[subtask.table_root].insert(subtask.id);
  if (subtask.state == SubtaskState::kRunning) {
    running_[subtask.attempt_id] = &subtask;
  } else if (!subtask.retry_at || *subtask.retry_at <= term_.Now()) {
    lanes_[LaneOf(subtask)].insert(subtask.id);
  } else {
    scope_.Post(
        [this, id = subtask.id] {
          const Subtask* rested = Find(id);
          if (rested == nullptr || rested->state != SubtaskState::kWaiting) return;
          lanes_[LaneOf(*rested)].insert(id);
          on_change();
        },
        *subtask.retry_at - term_.Now());
  }
}

void TaskQueue::Unindex(const Subtask& subtask) {
  EraseMember(unfinished_, subtask.table_root, subtask.id);
  EraseMember(lanes_, LaneOf(subtask), subtask.id);
  running_.erase(subtask.attempt_id);
}

bool TaskQueue::AloneInPage(SubtaskId id) const {
  const auto self = subtasks_.find(id);
  const auto shares_page = [&](auto other) { return layout::PageOf(other->first) == layout::PageOf(id); };
  return !(self != subtasks_.begin() && shares_page(std::prev(self))) &&
         !(std::next(self) != subtasks_.end() && shares_page(std::next(self)));
}

TaskState StateOf(const Task& task) {
  bool untouched = true;
  bool unfinished = false;
  bool failed = false;
  for (const Subtask* subtask : task.subtasks) {
    untouched &= subtask->state == SubtaskState::kWaiting && subtask->attempts == 0;
    unfinished |= subtask->unfinished();
    failed |= subtask->state == SubtaskState::kFailed || subtask->state == SubtaskState::kTimedOut;
  }
  if (unfinished) return untouched ? TaskState::kNotStarted : TaskState::kInProgress;
  return failed ? TaskState::kFailed : TaskState::kCompleted;
}

std::optional<Instant> FinishTime(const Task& task) {
  Instant last = task.info.created;
  for (const Subtask* subtask : task.subtasks) {
    if (!subtask->finished) return std::nullopt;
    last = std::max(last, *subtask->finished);
  }
  return last;
}

}  // namespace tamp::controller
