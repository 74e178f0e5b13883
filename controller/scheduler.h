#pragma once

#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/cron.h"
#include "controller/settings.h"
#include "controller/streams.h"

namespace tamp::controller {

inline constexpr const char* kScheduleKey = "schedule";
inline constexpr const char* kManualTrigger = "MANUAL_TRIGGER";
inline constexpr const char* kCronTrigger = "CRON_TRIGGER";
inline constexpr const char* kDueTrigger = "AUTO_TRIGGER";  // The plugin itself said that the table needs it.

struct ScheduleRequest {
  std::vector<const TableState*> tables;
  std::optional<std::string> task_type;   // Absent means every type that each table lists.
  std::optional<std::string> minion_tag;  // Overrides the tables' own.
  std::string triggered_by = kManualTrigger;
};

struct ScheduleResult {
  std::map<std::string, std::vector<std::string>> tasks;  // Names by type; none where a type had no work.
  std::vector<std::string> errors;
};

// Runs generators, on request and on their schedules, and queues what they plan.
class Scheduler {
 public:
  // One table's schedule for one task type.
  struct CronJob {
    std::string table;
    std::string task_type;
    std::string expression;
    std::optional<CronSchedule> schedule;  // Absent if the expression was stored without being checked.
    std::optional<Instant> next;
    std::optional<Instant> previous;
  };

  Scheduler(Term& term, Tables& tables, TaskQueue& queue, const Streams& streams);

  // NotFound for a type that tables cannot list.
  Result<const TaskPlugin*> FindPlugin(std::string_view task_type) const;
  // The types that a table lists and that have a plugin.
  std::vector<std::string> TypesOf(const TableState& table) const;

  // A dry run: it changes nothing.
  Result<Plan> PlanFor(const TableState& table, const std::string& task_type, const ClusterConfig& cluster,
                       bool by_name = false) const;
  // What the generators have to say about a config by itself, with no segments.
  std::vector<std::string> WarningsFor(DefinitionPtr definition) const;
  ScheduleResult Schedule(const ScheduleRequest& request);
  // Until then, the failed subtask's inputs count as claimed in runs of its type that nobody asked for.
  void KeepClaims(const Subtask& failed, Instant until) { kept_claims_.push_back({failed, until}); }

  // A task type's stored state for a table, with that of its unfinished subtasks laid over it.
  StringMap PluginState(const TableState& table, std::string_view task_type) const;

  std::vector<CronJob> CronJobs();
  // Fires the schedules that are due, and forgets tasks that finished long ago.
  void Tick(const Settings& settings);

 private:
  using JobKey = std::pair<std::string, std::string>;  // Table root and task type.
  struct KeptClaim {
    Subtask subtask;
    Instant until;
  };

  Status RemoveSpent(const TableState& table, const std::string& task_type, std::vector<std::string> segments);
  void SyncCronJobs();
  void FireCronJobs(bool enabled);
  void ExpireTasks(const Settings& settings);
  void LogChangedWarnings(const TableState& table, const std::string& task_type, std::vector<std::string> warnings);

  Term& term_;
  Tables& tables_;
  TaskQueue& queue_;
  const Streams& streams_;
  std::map<JobKey, CronJob> cron_jobs_;
  std::map<JobKey, std::vector<std::string>> logged_warnings_;
  std::list<KeptClaim> kept_claims_;
  Instant last_periodic_run_;
};

}  // namespace tamp::controller
