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
    const std::optional<Instant> time = task.info.triggered_by == kDueTrigger ? FinishTime(task) : std::nullopt;
    if (time) finished.emplace(*time, &task);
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
        Run(*table, type);
    }
  }
}

void AutoRuns::OnLook(const TableState& table) {
  for (const auto& plugin : term_.plugins.all) {
    const StringMap* block = BlockFor(*table.definition, *plugin);
    if (block == nullptr || plugin->Due(table) != Cadence::kContinuous) continue;
    if (!plugin->Sources(*table.definition, *block).empty()) Run(table, std::string(plugin->type()));
  }
}

bool AutoRuns::IsReady(const TableState& table, Cadence cadence, std::string_view task_type,
                       const History& history) const {
  const Instant now = term_.Now();
  if (cadence == Cadence::kContinuous) {
    return table.version != history.planned_version || now - history.planned_at >= kReplanPeriod;
  }
  // A load that is under way would soon outdate the result.
  return now >= history.rests_until && std::ranges::none_of(queue_.Unfinished(table.root), [&](const Subtask* subtask) {
           return subtask->is_load() || subtask->task.type == task_type;
         });
}

void AutoRuns::Run(const TableState& table, const std::string& task_type) {
  if (table.dropped) return;
  scheduler_.Schedule({.tables = {&table}, .task_type = task_type, .triggered_by = kDueTrigger});
  History& history = histories_[{table.root, task_type}];
  history.planned_version = table.version;
  history.planned_at = term_.Now();
}

void AutoRuns::OnFinish(const Subtask& subtask) {
  if (subtask.task.triggered_by != kDueTrigger) return;
  const Instant now = term_.Now();
  History& history = histories_[{subtask.table_root, subtask.task.type}];
  history.overtaken = subtask.state == SubtaskState::kDropped ? std::min(history.overtaken + 1, 10) : 0;
  const Millis rest = (now - subtask.started.value_or(now)) * (kRestPerRun << std::max(history.overtaken - 1, 0));
  history.rests_until = now + std::min(rest, kLongestRest);
  if (subtask.state == SubtaskState::kFailed || subtask.state == SubtaskState::kTimedOut) {
    history.rests_until = now + kLongestRest;
    scheduler_.KeepClaims(subtask, now + (subtask.spec.reads.empty() ? kLongestRest : kRestAfterFailedRead));
  }
  const Task& task = queue_.tasks().at(subtask.task.name);
  if (FinishTime(task)) Remember(task);
}

void AutoRuns::Remember(const Task& task) {
  History& history = histories_[{task.subtasks.front()->table_root, task.info.type}];
  std::deque<std::string>& listed = StateOf(task) == TaskState::kFailed ? history.failed : history.completed;
  listed.push_back(task.info.name);
  if (listed.size() <= kListedTasks) return;
  scope_.Post([this, name = std::move(listed.front())] {
    for (auto old = queue_.tasks().find(name); old != queue_.tasks().end(); old = queue_.tasks().find(name)) {
      queue_.Forget(old->second.subtasks.back()->id);
    }
  });
  listed.pop_front();
}

}  // namespace tamp::controller
