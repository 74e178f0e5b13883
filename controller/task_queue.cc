#include "controller/task_queue.h"

#include <algorithm>

#include "common/catalog/layout.h"

namespace tamp::controller {
namespace {

constexpr size_t kMaxInfoBytes = 1000;
constexpr Metric kFinished{"tamp_subtasks_finished_total", "Subtasks that ended, by outcome."};
constexpr Metric kQueueTime{"tamp_subtask_wait_duration_seconds", "How long subtasks waited for their first attempt."};

const char* OutcomeLabel(SubtaskState state) {
  if (state == SubtaskState::kCompleted) return "completed";
  if (state == SubtaskState::kDropped) return "dropped";
  if (state == SubtaskState::kAborted) return "aborted";
  return state == SubtaskState::kTimedOut ? "timed_out" : "failed";
}

template <typename Map>
std::vector<const Subtask*> ValuesOf(const Map& subtasks) {
  std::vector<const Subtask*> values;
  values.reserve(subtasks.size());
  for (const auto& [key, subtask] : subtasks) values.push_back(subtask);
  return values;
}

void Record(const Evidence& evidence, Subtask& subtask) {
  if (evidence.crashed) ++subtask.crashes;
  if (evidence.memory_bytes > 0) subtask.memory_bytes = evidence.memory_bytes;
}

void NoteEnd(const Subtask& subtask, LatestEnds& ends) {
  if (subtask.state == SubtaskState::kCompleted) ends.completed = std::max(ends.completed, subtask.finished);
  const bool failed = subtask.state == SubtaskState::kFailed || subtask.state == SubtaskState::kTimedOut;
  if (!failed || subtask.finished < ends.failed) return;
  ends.failed = subtask.finished;
  ends.failure = subtask.info;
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

const Subtask* TaskQueue::FindRunning(std::string_view attempt_id) const {
  const auto found = index_.running_by_attempt().find(attempt_id);
  return found == index_.running_by_attempt().end() ? nullptr : found->second;
}

const LatestEnds& TaskQueue::EndsOf(const std::string& table_root, const std::string& task_type) const {
  static const LatestEnds none;
  const auto found = ends_.find({table_root, task_type});
  return found == ends_.end() ? none : found->second;
}

std::vector<const Subtask*> TaskQueue::Running() const { return ValuesOf(index_.running_by_attempt()); }

std::vector<const Subtask*> TaskQueue::Unfinished(std::string_view table_root) const {
  return ValuesOf(WorkOf(table_root).unfinished);
}

std::vector<const Subtask*> TaskQueue::Parked(std::string_view table_root) const {
  return ValuesOf(WorkOf(table_root).parked);
}

std::vector<const Subtask*> TaskQueue::Claimants(std::string_view table_root) const {
  std::vector<const Subtask*> subtasks = Unfinished(table_root);
  std::ranges::copy(Parked(table_root), std::back_inserter(subtasks));
  return subtasks;
}

const Subtask& TaskQueue::Add(Subtask subtask) {
  const SubtaskId id = subtask.id = next_id_;
  const auto task = tasks_.find(subtask.task.name);
  subtask.name = fmt::format("{}_{}", subtask.task.name, task == tasks_.end() ? 0 : task->second.subtasks.size());
  Transaction ops{Op::Create(layout::SubtaskNode(id), Encode(subtask))};
  const Subtask& added = Insert(std::move(subtask));
  if (AloneInPage(id)) ops.insert(ops.begin(), Op::Create(layout::SubtaskPage(id)));
  term_.journal.Submit(std::move(ops));
  on_change();
  return added;
}

void TaskQueue::Start(SubtaskId id, const std::string& minion_session, const std::string& minion_name,
                      const WorkOrder& order, int64_t table_version) {
  int64_t input_keys = 0;
  if (!subtasks_.at(id).spec.segments.empty()) {
    for (const Segment& input : order.inputs) input_keys += StandingOf(input, order.keys).live;
  }
  Update(id, {Op::Create(layout::Assignment(minion_session, order.attempt_id), Encode(order))}, [&](Subtask& subtask) {
    if (!subtask.started)
      term_.metrics.Observe(kQueueTime, {{"task_type", subtask.task.type}}, term_.Now() - subtask.task.created);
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

void TaskQueue::Retry(SubtaskId id, const Status& error, Instant not_before, Evidence evidence, Transaction together) {
  Update(id, std::move(together), [&](Subtask& subtask) {
    Record(evidence, subtask);
    subtask.state = SubtaskState::kWaiting;
    subtask.retry_at = not_before;
    subtask.info = Prefix(error.message(), kMaxInfoBytes);
  });
  on_change();
}

void TaskQueue::Requeue(SubtaskId id, std::string_view trouble, Transaction together, Evidence evidence) {
  Update(id, std::move(together), [&](Subtask& subtask) {
    Record(evidence, subtask);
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
    Record(outcome.evidence, subtask);
    subtask.state = outcome.state;
    subtask.parked = outcome.parks;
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

void TaskQueue::Reopen(SubtaskId id, const AttemptLimits& limits) {
  TAMP_CHECK(subtasks_.at(id).parked);
  Update(id, {}, [&](Subtask& subtask) {
    subtask.state = SubtaskState::kWaiting;
    subtask.parked = false;
    subtask.attempts = 0;
    subtask.crashes = std::min(subtask.crashes, 1);
    subtask.finished.reset();
    subtask.task.timeout = limits.timeout;
    subtask.task.max_attempts = limits.max_attempts;
  });
  on_change();
}

void TaskQueue::DropClaimants(std::string_view table_root, const std::vector<std::string>& segments,
                              std::string_view why) {
  const std::set<std::string_view> removed(segments.begin(), segments.end());
  for (const Subtask* subtask : Claimants(table_root)) {
    const std::vector<std::string>& inputs = subtask->spec.segments;
    const auto lost = std::ranges::find_if(inputs, [&](const std::string& name) { return removed.contains(name); });
    if (lost != inputs.end()) Finish(subtask->id, {SubtaskState::kDropped, Conflict("its input {} {}", *lost, why)});
  }
}

// From the back, so that a leader which finds only a part forgotten still has each subtask at its index.
void TaskQueue::Forget(const Task& task) {
  TAMP_CHECK(task.tally.settled());
  for (auto member = task.subtasks.rbegin(); member != task.subtasks.rend(); ++member) {
    const SubtaskId id = (*member)->id;
    Transaction ops{Op::Delete(layout::SubtaskNode(id))};
    if (AloneInPage(id)) ops.push_back(Op::Delete(layout::SubtaskPage(id)));
    term_.journal.Submit(std::move(ops));
    subtasks_.erase(id);
  }
  if (--tasks_by_type_.at(task.info.type) == 0) tasks_by_type_.erase(task.info.type);
  tasks_.erase(tasks_.find(task.info.name));
}

const Subtask& TaskQueue::Insert(Subtask subtask) {
  next_id_ = subtask.id + 1;
  const Subtask& stored = subtasks_.emplace_hint(subtasks_.end(), next_id_ - 1, std::move(subtask))->second;
  Task& task = tasks_[stored.task.name];
  if (task.subtasks.empty()) {
    task.info = stored.task;
    ++tasks_by_type_[task.info.type];
  }
  task.subtasks.push_back(&stored);
  Index(stored);
  return stored;
}

void TaskQueue::Update(SubtaskId id, Transaction together, const std::function<void(Subtask&)>& change) {
  Subtask& subtask = subtasks_.at(id);
  TAMP_CHECK(subtask.claims());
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
  Task& task = tasks_.at(subtask.task.name);
  task.tally.Add(subtask);
  task.by_table[subtask.table_root].Add(subtask);
  if (!subtask.claims()) NoteEnd(subtask, ends_[{subtask.table_root, subtask.task.type}]);
  const Millis rest = subtask.retry_at ? *subtask.retry_at - term_.Now() : Millis(0);
  index_.Put(subtask, rest > Millis(0));
  if (rest <= Millis(0)) return;
  scope_.Post(
      [this, id = subtask.id] {
        const Subtask* rested = Find(id);
        if (rested == nullptr || rested->state != SubtaskState::kWaiting) return;
        index_.Put(*rested, /*resting=*/false);
        on_change();
      },
      rest);
}

void TaskQueue::Unindex(const Subtask& subtask) {
  Task& task = tasks_.at(subtask.task.name);
  task.tally.Remove(subtask);
  task.by_table.at(subtask.table_root).Remove(subtask);
  index_.Take(subtask);
}

bool TaskQueue::AloneInPage(SubtaskId id) const {
  const auto self = subtasks_.find(id);
  const auto shares_page = [&](auto other) { return layout::PageOf(other->first) == layout::PageOf(id); };
  return !(self != subtasks_.begin() && shares_page(std::prev(self))) &&
         !(std::next(self) != subtasks_.end() && shares_page(std::next(self)));
}

}  // namespace tamp::controller
