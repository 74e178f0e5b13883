#include "controller/task_admin.h"

#include <algorithm>

#include "common/base/log.h"

namespace tamp::controller {

TaskAdmin::TaskAdmin(Term& term, TaskQueue& queue, Controls& controls)
    : term_(term), queue_(queue), controls_(controls) {}

void TaskAdmin::Stop(const std::string& task_type) {
  controls_.SetStopped(task_type, true);
  for (const Subtask* subtask : queue_.Running()) {
    if (subtask->task.type == task_type) queue_.Requeue(subtask->id, "");
  }
}

int64_t TaskAdmin::Cancel(const Task& task) {
  int64_t cancelled = 0;
  for (const Subtask* subtask : task.subtasks) {
    if (!subtask->claims()) continue;
    queue_.Finish(subtask->id, {SubtaskState::kAborted, Cancelled("it was cancelled")});
    ++cancelled;
  }
  if (cancelled > 0)
    LogInfo(About{.task = task.info.name}, "{} subtask(s) of {} are cancelled", cancelled, task.info.name);
  return cancelled;
}

void TaskAdmin::Delete(const Task& task) {
  Cancel(task);
  queue_.Forget(task);
}

void TaskAdmin::DeleteQueue(const std::string& task_type) {
  for (const Task* task : TasksOf(task_type)) Delete(*task);
  controls_.SetStopped(task_type, false);
}

void TaskAdmin::CleanUp(std::string_view task_type) {
  for (const Task* task : TasksOf(task_type)) {
    if (task->tally.settled()) queue_.Forget(*task);
  }
}

std::vector<std::string> TaskAdmin::Retry(const TableState& table, std::string_view name) {
  std::vector<std::string> released;
  for (const Subtask* subtask : queue_.Parked(table.root)) {
    if (!name.empty() && name != subtask->name && name != subtask->task.name) continue;
    queue_.Reopen(subtask->id, ReadAttemptLimits(term_.config, subtask->task.type, subtask->task.minion_tag));
    released.push_back(subtask->name);
  }
  if (!released.empty())
    LogInfo(About{table.name()}, "{} parked subtask(s) of {} are released", released.size(), table.name());
  if (name.empty() || !released.empty()) controls_.LiftQuarantine(table);
  return released;
}

void TaskAdmin::Tick(const Settings& settings) {
  Expire(settings);
  std::set<std::string> long_queues;
  for (const auto& [type, count] : std::map(queue_.tasks_by_type())) {
    if (type == term_.plugins.upload_type) continue;
    if (settings.max_listed_tasks > 0 && count > settings.max_listed_tasks) {
      const int64_t excess = count - settings.max_listed_tasks;
      Trim(type, settings.max_trimmed_at_once > 0 ? std::min(excess, settings.max_trimmed_at_once) : excess);
    }
    if (settings.queue_warning <= 0 || count <= settings.queue_warning) continue;
    if (!warned_types_.contains(type))
      LogWarning("the queue of {} lists {} tasks, which is over controller.task.queue.warningThreshold", type, count);
    long_queues.insert(type);
  }
  warned_types_ = std::move(long_queues);
}

std::vector<const Task*> TaskAdmin::TasksOf(std::string_view task_type) const {
  std::vector<const Task*> tasks;
  for (const auto& [name, task] : queue_.tasks()) {
    if (task.info.type == task_type) tasks.push_back(&task);
  }
  return tasks;
}

void TaskAdmin::Expire(const Settings& settings) {
  const Instant now = term_.Now();
  std::vector<const Task*> expired;
  for (const auto& [name, task] : queue_.tasks()) {
    if (!task.tally.settled()) continue;
    const bool completed = task.tally.state() == TaskState::kCompleted;
    const Millis keep = completed ? settings.keep_completed_tasks : settings.keep_failed_tasks;
    if (now - task.tally.finish_time().value_or(now) > keep) expired.push_back(&task);
  }
  for (const Task* task : expired) queue_.Forget(*task);
}

void TaskAdmin::Trim(const std::string& task_type, int64_t excess) {
  std::vector<const Task*> finished = TasksOf(task_type);
  std::erase_if(finished, [](const Task* task) { return !task->tally.settled(); });
  std::ranges::sort(finished, {}, [](const Task* task) { return task->subtasks.front()->id; });
  finished.resize(std::min(finished.size(), static_cast<size_t>(excess)));
  for (const Task* task : finished) queue_.Forget(*task);
}

}  // namespace tamp::controller
