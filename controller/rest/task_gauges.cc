#include <algorithm>
#include <set>

#include "controller/demand.h"
#include "controller/leader.h"
#include "controller/rest/api.h"
#include "controller/rest/task_views.h"

namespace tamp::controller {
namespace {

constexpr Metric kSubtasks{"tamp_subtasks", "Unfinished subtasks."};
constexpr Metric kParked{"tamp_subtasks_parked", "Subtasks that failed for good, and wait for an operator."};
constexpr Metric kTasksPaused{"tamp_table_tasks_paused", "1 while an operator has paused the table's tasks."};
constexpr Metric kQuarantined{"tamp_table_quarantined", "1 while the table's tasks are held for crashing minions."};
constexpr Metric kOldestWait{"tamp_subtask_max_wait_seconds", "The age of the oldest waiting subtask."};
constexpr Metric kLongestRun{"tamp_subtask_max_running_seconds", "The age of the oldest running attempt."};
constexpr Metric kLastCompletion{"tamp_subtask_last_completed_timestamp_seconds",
                                 "When a subtask last completed, and stored its task type's watermark."};
constexpr Metric kLastGeneration{"tamp_generation_last_success_timestamp_seconds",
                                 "When the generator last ran without an error."};
constexpr Metric kGenerationFailing{"tamp_generation_failing", "1 if the generator's latest run failed."};
constexpr Metric kNextFiring{"tamp_cron_next_firing_timestamp_seconds", "When the schedule fires next."};
constexpr Metric kPendingBuckets{"tamp_task_pending_buckets", "Time buckets that are past their buffer, and not done."};
constexpr Metric kDelayBuckets{"tamp_task_delay_buckets",
                               "How many buckets the oldest pending one is behind the data."};
constexpr Metric kTasks{"tamp_tasks", "Listed tasks, by state."};
constexpr Metric kQueueStopped{"tamp_task_queue_stopped", "1 while an operator has stopped the task type."};
constexpr Metric kDemand{"tamp_demand_subtasks", "Subtasks that are running, or that lack only a free slot."};
constexpr Metric kDemandWait{"tamp_demand_max_wait_seconds", "The longest that a subtask has lacked only a free slot."};
constexpr Metric kTakingWork{"tamp_minions_taking_work", "Minions that have the tag, and are not drained."};

double SecondsOf(std::chrono::duration<double> time) { return time.count(); }

using OldestStarts = std::map<std::pair<std::string, std::string>, Instant>;  // By table root and task type.

void AddBacklogGauges(const Leader& leader, const TableState& table, const std::string& type,
                      const OldestStarts& starts, std::vector<GaugeReading>& gauges) {
  const TableWork& work = leader.queue.WorkOf(table.root);
  const TypeBacklog none;
  const auto found = work.by_type.find(type);
  const TypeBacklog& backlog = found == work.by_type.end() ? none : found->second;
  const Instant now = leader.term.Now();
  const Instant planned = backlog.waiting.empty() ? now : backlog.waiting.begin()->second->task.created;
  const auto started = starts.find({table.root, type});
  Labels labels{{"table", table.name()}, {"task_type", type}};
  gauges.push_back({kOldestWait, labels, SecondsOf(now - planned)});
  gauges.push_back({kLongestRun, labels, started == starts.end() ? 0 : SecondsOf(now - started->second)});
  gauges.push_back({kParked, labels, static_cast<double>(backlog.parked)});
  labels["state"] = "waiting";
  gauges.push_back({kSubtasks, labels, static_cast<double>(backlog.waiting.size())});
  labels["state"] = "running";
  gauges.push_back({kSubtasks, labels, static_cast<double>(backlog.running)});
}

void AddPlanningGauges(const Leader& leader, const TableState& table, const std::string& type,
                       std::vector<GaugeReading>& gauges) {
  Labels labels{{"table", table.name()}, {"task_type", type}};
  const auto add_time = [&](const Metric& metric, std::optional<Instant> time) {
    if (time) gauges.push_back({metric, labels, SecondsOf(time->time_since_epoch())});
  };
  add_time(kLastCompletion, leader.queue.EndsOf(table.root, type).completed);
  if (const CronRuns::Job* job = leader.cron_runs.Find(table.root, type)) add_time(kNextFiring, job->next);
  if (const Generation* generation = leader.scheduler.GenerationOf(table, type)) {
    add_time(kLastGeneration, generation->last_success);
    gauges.push_back({kGenerationFailing, labels, generation->error.empty() ? 0.0 : 1.0});
  }
  for (const Arrears& arrears : leader.scheduler.ArrearsOf(table, type)) {
    labels["level"] = arrears.level;
    gauges.push_back({kPendingBuckets, labels, static_cast<double>(arrears.buckets)});
    gauges.push_back({kDelayBuckets, labels, static_cast<double>(arrears.delay_buckets)});
  }
}

void AddQueueGauges(const Leader& leader, std::vector<GaugeReading>& gauges) {
  std::map<Labels, double> tasks;
  for (const auto& [name, task] : leader.queue.tasks()) {
    ++tasks[{{"task_type", task.info.type}, {"state", ToLower(StateName(TaskPart(task, {}), leader.controls))}}];
  }
  for (const auto& [labels, count] : tasks) gauges.push_back({kTasks, labels, count});
  for (const auto& plugin : leader.term.plugins.all) {
    const std::string type(plugin->type());
    gauges.push_back({kQueueStopped, {{"task_type", type}}, leader.controls.IsStopped(type) ? 1.0 : 0.0});
  }
}

void AddDemandGauges(const Leader& leader, std::vector<GaugeReading>& gauges) {
  const Instant now = leader.term.Now();
  for (const auto& [tag, demand] : SurveyDemand(leader).by_tag) {
    Labels labels{{"minion_tag", tag}};
    gauges.push_back({kTakingWork, labels, static_cast<double>(demand.minions)});
    gauges.push_back({kDemandWait, labels, SecondsOf(now - demand.oldest.value_or(now))});
    labels["state"] = "dispatchable";
    gauges.push_back({kDemand, labels, static_cast<double>(demand.dispatchable)});
    labels["state"] = "running";
    gauges.push_back({kDemand, labels, static_cast<double>(demand.running)});
  }
}

}  // namespace

void AddTaskGauges(const Leader& leader, std::vector<GaugeReading>& gauges) {
  OldestStarts starts;
  for (const Subtask* subtask : leader.queue.Running()) {
    Instant& oldest = starts.try_emplace({subtask->table_root, subtask->task.type}, leader.term.Now()).first->second;
    oldest = std::min(oldest, subtask->started.value_or(oldest));
  }
  for (const TableState* table : leader.tables.Named()) {
    std::set<std::string> types;
    for (const std::string& type : leader.scheduler.TypesThatRun(*table)) types.insert(type);
    for (const auto& [type, backlog] : leader.queue.WorkOf(table->root).by_type) types.insert(type);
    for (const std::string& type : types) {
      AddBacklogGauges(leader, *table, type, starts, gauges);
      AddPlanningGauges(leader, *table, type, gauges);
    }
    const TableControls& controls = leader.controls.OfTable(table->root);
    gauges.push_back({kTasksPaused, {{"table", table->name()}}, controls.paused ? 1.0 : 0.0});
    gauges.push_back({kQuarantined, {{"table", table->name()}}, controls.quarantined ? 1.0 : 0.0});
  }
  AddQueueGauges(leader, gauges);
  AddDemandGauges(leader, gauges);
}

}  // namespace tamp::controller
