#include "controller/auto_runs.h"

#include <algorithm>

#include "controller/needs.h"

namespace tamp::controller {
namespace {

constexpr size_t kListedTasks = 100;
constexpr int kRestPerRun = 4;
constexpr Millis kLongestRest = std::chrono::minutes(5);
constexpr Millis kRestAfterFailedRead = std::chrono::seconds(30);
constexpr Millis kReplanPeriod = std::chrono::minutes(1);

}  // namespace

AutoRuns::AutoRuns(Term& term, Tables& tables, TaskQueue& queue, Scheduler& scheduler)
    : term_(term), tables_(tables), queue_(queue), scheduler_(scheduler), scope_(term.loop) {
  queue_.on_finish.emplace_back([this](const Subtask& subtask, const Outcome&) { OnFinish(subtask); });
  std::multimap<Instant, const Task*> finished;
  for (const auto& [name, task] : queue_.tasks()) {
    const std::optional<Instant> time = task.info.triggered_by == kDueTrigger ? task.tally.finish_time() : std::nullopt;
    if (time && task.tally.settled()) finished.emplace(*time, &task);
  }
  for (const auto& [time, task] : finished) Remember(*task);
}

void AutoRuns::Tick() {
  std::erase_if(histories_, [&](const auto& entry) { return tables_.FindByRoot(entry.first.first) == nullptr; });
  for (const TableState* table : tables_.Named()) {
    for (const auto& plugin : term_.plugins.all) {
      const Cadence cadence = plugin->Due(*table);
      const std::string type(plugin->type());
      if (cadence != Cadence::kNever && IsReady(*table, cadence, type, histories_[{table->root, type}]))
        Run(*table, *plugin);
    }
  }
}

void AutoRuns::OnLook(const TableState& table) {
  for (const auto& plugin : term_.plugins.all) {
    const StringMap* block = BlockFor(*table.definition, *plugin);
    if (block == nullptr || plugin->Due(table) != Cadence::kContinuous) continue;
    if (!plugin->Sources(*table.definition, *block).empty()) Run(table, *plugin);
  }
}

bool AutoRuns::IsReady(const TableState& table, Cadence cadence, std::string_view task_type,
                       const History& history) const {
  const Instant now = term_.Now();
  if (cadence == Cadence::kContinuous) {
    return table.version != history.planned_version || now - history.planned_at >= kReplanPeriod ||
           (history.replans_at && history.planned_at < *history.replans_at && *history.replans_at <= now);
  }
  if (now < history.rests_until) return false;
  const TableWork& work = queue_.WorkOf(table.root);
  const auto backlog = work.by_type.find(task_type);
  const bool under_way =
      backlog != work.by_type.end() && (backlog->second.running > 0 || !backlog->second.waiting.empty());
  // A load that is under way would soon outdate the result.
  return !under_way && work.loads.empty();
}

void AutoRuns::Run(const TableState& table, const TaskPlugin& plugin) {
  if (table.dropped || scheduler_.HoldOn(table, plugin)) return;
  const std::string task_type(plugin.type());
  scheduler_.Schedule({.tables = {&table}, .task_type = task_type, .triggered_by = kDueTrigger});
  History& history = histories_[{table.root, task_type}];
  history.planned_version = table.version;
  history.planned_at = term_.Now();
}

void AutoRuns::OnFinish(const Subtask& subtask) {
  if (subtask.task.triggered_by != kDueTrigger) return;
  const Instant now = term_.Now();
  History& history = histories_[{subtask.table_root, subtask.task.type}];
  // What it kept its generator from planning can be planned now.
  if (subtask.state == SubtaskState::kDropped) history.planned_version = -1;
  history.overtaken = subtask.state == SubtaskState::kDropped ? std::min(history.overtaken + 1, 10) : 0;
  const Millis rest = (now - subtask.started.value_or(now)) * (kRestPerRun << std::max(history.overtaken - 1, 0));
  history.rests_until = now + std::min(rest, kLongestRest);
  // An operator who cancels a subtask would not want to see it back at once.
  const bool given_up = subtask.state != SubtaskState::kCompleted && subtask.state != SubtaskState::kDropped;
  if (given_up && !subtask.parked) {
    history.rests_until = now + kLongestRest;
    const bool follows_data = !subtask.spec.reads.empty() || !subtask.spec.viewed.empty();
    history.replans_at = now + (follows_data ? kRestAfterFailedRead : kLongestRest);
    scheduler_.KeepClaims(subtask, *history.replans_at);
  }
  const Task& task = queue_.tasks().at(subtask.task.name);
  if (task.tally.settled()) Remember(task);
}

void AutoRuns::Remember(const Task& task) {
  History& history = histories_[{task.subtasks.front()->table_root, task.info.type}];
  std::deque<std::string>& listed = task.tally.state() == TaskState::kFailed ? history.failed : history.completed;
  listed.push_back(task.info.name);
  if (listed.size() <= kListedTasks) return;
  scope_.Post([this, name = std::move(listed.front())] {
    if (const auto old = queue_.tasks().find(name); old != queue_.tasks().end()) queue_.Forget(old->second);
  });
  listed.pop_front();
}

}  // namespace tamp::controller
