#pragma once

#include <list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "controller/adhoc_settings.h"
#include "controller/controls.h"
#include "controller/settings.h"
#include "controller/streams.h"

namespace tamp::controller {

inline constexpr const char* kScheduleKey = "schedule";
inline constexpr const char* kMinionTagKey = "minionInstanceTag";
inline constexpr const char* kAdhocTrigger = "ADHOC_TRIGGER";
inline constexpr const char* kManualTrigger = "MANUAL_TRIGGER";
inline constexpr const char* kCronTrigger = "CRON_TRIGGER";
inline constexpr const char* kDueTrigger = "AUTO_TRIGGER";  // The plugin itself said that the table needs it.

struct ScheduleRequest {
  std::vector<const TableState*> tables;
  std::optional<std::string> task_type;   // Absent means every type that each table lists.
  std::optional<std::string> minion_tag;  // Overrides the tables' own.
  std::string triggered_by = kManualTrigger;
  // Of FoldersOf. Without them, a type that reads folders is planned later, once they have been listed.
  const FolderViews* folders = nullptr;
};

struct ScheduleResult {
  std::map<std::string, std::vector<std::string>> tasks;  // Names by type; none where a type had no work.
  std::vector<std::string> errors;                        // Of generators.
  std::vector<std::string> refusals;                      // Why a type was not planned.
};

// One run of one task type, which the tables need not list.
struct AdhocRequest {
  std::vector<const TableState*> tables;
  std::string task_type;
  std::string name;  // If it is empty, each table gets a task of its own.
  StringMap configs;
  const FolderViews* folders = nullptr;
};

// How a table's generator of one type has fared under this leader.
struct Generation {
  std::optional<Instant> last_success;
  std::string error;  // Of its latest run.
  // The latest few of each.
  std::set<Instant> successes;
  std::map<Instant, std::string> errors;
};

// Runs generators, and queues what they plan.
class Scheduler {
 public:
  Scheduler(Term& term, Tables& tables, TaskQueue& queue, const Streams& streams, const Controls& controls);

  // NotFound for a type that tables cannot list.
  Result<const TaskPlugin*> FindPlugin(std::string_view task_type) const;
  // The types that a table lists and that have a plugin.
  std::vector<std::string> TypesOf(const TableState& table) const;
  // Those, and the types that run for it all the time.
  std::vector<std::string> TypesThatRun(const TableState& table) const;

  // What has to be listed, away from the loop, before the request can be planned.
  std::vector<SourceFolder> FoldersOf(const ScheduleRequest& request) const;
  std::vector<SourceFolder> FoldersOf(const AdhocRequest& request) const;

  // A dry run: it changes nothing.
  Result<Plan> PlanFor(const TableState& table, const std::string& task_type, const ClusterConfig& cluster,
                       bool by_name = false, const FolderViews* folders = nullptr) const;
  std::vector<Arrears> ArrearsOf(const TableState& table, const std::string& task_type) const;
  // Null before its first run.
  const Generation* GenerationOf(const TableState& table, const std::string& task_type) const;
  // What the generators have to say about a config by itself, with no segments.
  std::vector<std::string> WarningsFor(DefinitionPtr definition) const;
  ScheduleResult Schedule(const ScheduleRequest& request);
  // Gives the task of each table that had work. Nothing is queued unless all the tables can be planned.
  Result<StringMap> Execute(const AdhocRequest& request);
  // Why the type is not planned for the table now, if it is not.
  std::optional<std::string> HoldOn(const TableState& table, const TaskPlugin& plugin) const;
  // Until then, the failed subtask's inputs count as claimed in runs of its type that nobody asked for.
  void KeepClaims(const Subtask& failed, Instant until);

  // A task type's stored state for a table, with that of its unfinished subtasks laid over it.
  StringMap PluginState(const TableState& table, std::string_view task_type) const;
  // The table that stores it. Null for a type whose target does not exist.
  const TableState* StateHolder(const TableState& table, std::string_view task_type) const;

 private:
  using JobKey = std::pair<std::string, std::string>;  // Table root and task type.
  struct KeptClaim {
    Subtask subtask;
    Instant until;
  };

  // One call of Schedule.
  struct Pass {
    const ScheduleRequest& request;
    const ClusterConfig cluster;  // One snapshot for all of it.
    const Settings settings;
    std::map<std::pair<std::string, std::string>, std::string> open_tasks;  // By type and minion tag.
    ScheduleResult result;
  };

  struct AdhocPlan {
    const TableState* table = nullptr;
    std::string minion_tag;
    Plan plan;
  };

  Result<Plan> PlanWith(const TableState& table, const TaskPlugin& plugin, const StringMap& block,
                        const ClusterConfig& cluster, bool by_name, const FolderViews* folders) const;
  Result<AdhocPlan> PlanAdhoc(const Pass& pass, const TableState& table, const TaskPlugin& plugin,
                              const StringMap& configs) const;
  TaskInfo NewTask(const Pass& pass, std::string name, const std::string& task_type, const std::string& tag) const;
  void Enqueue(const TableState& table, const TaskInfo& task, std::vector<SubtaskSpec> subtasks);
  std::optional<std::string> Refusal(const Pass& pass, const TableState& table, const TaskPlugin& plugin) const;
  Result<Plan> PlanWithinLimit(const Pass& pass, const TableState& table, const std::string& task_type);
  TaskInfo TaskWithRoom(Pass& pass, const std::string& task_type, const std::string& tag, int64_t subtasks);
  void ScheduleOne(Pass& pass, const TableState& table, const std::string& task_type);
  void ScheduleOnceListed(const TableState& table, const std::string& task_type, std::string triggered_by,
                          std::vector<SourceFolder> folders);
  Status RemoveSpent(const TableState& table, const std::string& task_type, std::vector<std::string> segments);
  void LogChangedWarnings(const TableState& table, const std::string& task_type, std::vector<std::string> warnings);

  Term& term_;
  Tables& tables_;
  TaskQueue& queue_;
  const Streams& streams_;
  const Controls& controls_;
  std::map<JobKey, std::vector<std::string>> logged_warnings_;
  std::map<JobKey, Generation> generations_;
  std::list<KeptClaim> kept_claims_;
  std::set<JobKey> being_listed_;
  Scope scope_;
};

}  // namespace tamp::controller
