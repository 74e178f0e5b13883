#include "controller/scheduler.h"

#include <algorithm>
#include <list>
#include <set>

#include "common/base/log.h"
#include "controller/needs.h"

namespace tamp::controller {
namespace {

constexpr Metric kScheduled{"tamp_subtasks_scheduled_total", "Subtasks that generators planned."};
constexpr Metric kGenerationErrors{"tamp_generation_errors_total", "Generator runs that failed."};
constexpr Metric kSpent{"tamp_segments_spent_total", "Segments with no valid row that a commit alone removed."};

// A generator's mistake must not let two subtasks share an input.
Status CheckClaims(const TableState& table, const std::vector<UnfinishedSubtask>& unfinished, const Plan& plan) {
  std::set<std::string_view> claimed;
  for (const UnfinishedSubtask& subtask : unfinished)
    claimed.insert(subtask.spec->segments.begin(), subtask.spec->segments.end());
  const auto claim = [&](const std::string& name) {
    const bool free = table.segments.contains(name) && claimed.insert(name).second;
    return free ? Status() : Internal("the generator chose {}, which is not free", name);
  };
  for (const SubtaskSpec& subtask : plan.subtasks) {
    for (const std::string& name : subtask.segments) TAMP_TRY(claim(name));
  }
  for (const std::string& name : plan.spent) {
    TAMP_TRY(claim(name));
    if (StandingOf(table.segments.at(name), table.keys).live > 0) {
      return Internal("the generator would remove {}, which has live rows", name);
    }
  }
  return {};
}

}  // namespace

Scheduler::Scheduler(Term& term, Tables& tables, TaskQueue& queue, const Streams& streams)
    : term_(term), tables_(tables), queue_(queue), streams_(streams), last_periodic_run_(term.Now()) {
  SyncCronJobs();
}

Result<const TaskPlugin*> Scheduler::FindPlugin(std::string_view task_type) const {
  const TaskPlugin* plugin = term_.plugins.FindListable(task_type);
  if (plugin == nullptr) return NotFound("task type {} does not exist", Quoted(task_type));
  return plugin;
}

std::vector<std::string> Scheduler::TypesOf(const TableState& table) const {
  std::vector<std::string> types;
  for (const auto& [type, config] : table.config().tasks) {
    if (term_.plugins.FindListable(type) != nullptr) types.push_back(type);
  }
  return types;
}

Result<Plan> Scheduler::PlanFor(const TableState& table, const std::string& task_type, const ClusterConfig& cluster,
                                bool by_name) const {
  TAMP_ASSIGN(const TaskPlugin* plugin, FindPlugin(task_type));
  const StringMap* block = BlockFor(*table.definition, *plugin);
  if (block == nullptr) return Plan{.warnings = {"the table does not list this task type"}};
  std::vector<UnfinishedSubtask> unfinished;
  for (const Subtask* subtask : queue_.Unfinished(table.root)) {
    unfinished.push_back({subtask->name, subtask->task.type, &subtask->spec});
  }
  for (const auto& [failed, until] : kept_claims_) {
    if (by_name || failed.table_root != table.root || failed.task.type != task_type) continue;
    unfinished.push_back({failed.name, failed.task.type, &failed.spec});
  }
  std::list<std::pair<std::string, SubtaskSpec>> staged;
  for (const auto& [id, replacement] : table.replacements) {
    if (replacement.state != ReplacementState::kInProgress) continue;
    const auto& [name, claim] = staged.emplace_back("lineage entry " + id, SubtaskSpec{.segments = replacement.from});
    unfinished.push_back({name, "", &claim});
  }
  const StreamViews views = streams_.ViewsOf(table);
  TAMP_ASSIGN(Plan plan, plugin->Generate({table, *block, unfinished, cluster, term_.Now(), by_name, &views}));
  TAMP_TRY(CheckClaims(table, unfinished, plan));
  return plan;
}

std::vector<std::string> Scheduler::WarningsFor(DefinitionPtr definition) const {
  const TableState empty{.definition = std::move(definition)};
  std::vector<std::string> warnings;
  for (const PartitionColumn& partition : empty.config().partition_columns) {
    if (!empty.config().indexes_keys() || empty.definition->IsKey(partition.column)) continue;
    warnings.push_back(
        fmt::format("the partition column {} is not part of the primary key: a row that changes it or leaves it out "
                    "shows its key twice",
                    Quoted(partition.column)));
  }
  for (const std::string& type : TypesOf(empty)) {
    const Result<Plan> plan = PlanFor(empty, type, term_.config);
    if (!plan.ok()) continue;
    for (const std::string& warning : plan->warnings) warnings.push_back(fmt::format("{}: {}", type, warning));
  }
  return warnings;
}

ScheduleResult Scheduler::Schedule(const ScheduleRequest& request) {
  const ClusterConfig cluster = term_.config;  // One snapshot for the whole pass.
  ScheduleResult result;
  std::map<std::pair<std::string, std::string>, TaskInfo> tasks;  // By type and minion tag.
  const auto task_for = [&](const std::string& type, const std::string& tag) -> const TaskInfo& {
    const auto [entry, is_new] = tasks.try_emplace({type, tag});
    if (is_new) {
      const AttemptLimits limits = ReadAttemptLimits(cluster, type, tag);
      const std::string name = fmt::format("Task_{}_{}_{}", type, term_.ids.Uuid(), EpochMs(term_.Now()));
      entry->second = {name, type, request.triggered_by, tag, term_.Now(), limits.timeout, limits.max_attempts};
      result.tasks[type].push_back(name);
    }
    return entry->second;
  };

  for (const TableState* table : request.tables) {
    for (const std::string& type : request.task_type ? std::vector{*request.task_type} : TypesOf(*table)) {
      const TaskPlugin* plugin = term_.plugins.FindListable(type);
      const StringMap* block = plugin == nullptr ? nullptr : BlockFor(*table->definition, *plugin);
      if (block == nullptr) continue;
      const Labels labels{{"table", table->name()}, {"task_type", type}};
      result.tasks.try_emplace(type);
      Result<Plan> plan = PlanFor(*table, type, cluster, request.task_type && request.triggered_by != kDueTrigger);
      if (const Status removed = plan.ok() ? RemoveSpent(*table, type, plan->spent) : Status(); !removed.ok())
        plan = removed;
      LogChangedWarnings(*table, type, plan.ok() ? plan->warnings : std::vector{plan.status().message()});
      if (!plan.ok()) {
        result.errors.push_back(fmt::format("{} on {}: {}", type, table->name(), plan.status().message()));
        term_.metrics.Count(kGenerationErrors, labels);
        continue;
      }
      std::string tag = request.minion_tag.value_or(Lookup(*block, "minionInstanceTag").value_or(""));
      // A type that the table does not list has had no chance to name a tag, so any minion will do.
      if (tag.empty() && table->config().tasks.contains(type)) tag = kUntaggedMinion;
      for (SubtaskSpec& spec : plan->subtasks) {
        queue_.Add({.task = task_for(type, tag),
                    .table_root = table->root,
                    .table_name = table->name(),
                    .spec = std::move(spec)});
      }
      term_.metrics.Count(kScheduled, labels, static_cast<double>(plan->subtasks.size()));
    }
  }
  return result;
}

Status Scheduler::RemoveSpent(const TableState& table, const std::string& task_type,
                              std::vector<std::string> segments) {
  if (segments.empty()) return {};
  const size_t count = segments.size();
  TAMP_TRY(tables_.Append(table.root,
                          {.operation = Operation::kRewrite, .author = task_type, .removed = std::move(segments)}));
  LogInfo("{} removes {} segment(s) of {} that have no valid row", task_type, count, table.name());
  term_.metrics.Count(kSpent, {{"table", table.name()}}, static_cast<double>(count));
  return {};
}

// A schedule that fires every few seconds would otherwise repeat itself all day.
void Scheduler::LogChangedWarnings(const TableState& table, const std::string& task_type,
                                   std::vector<std::string> warnings) {
  std::vector<std::string>& logged = logged_warnings_[{table.root, task_type}];
  if (logged == warnings) return;
  for (const std::string& warning : warnings) LogWarning("{} on {}: {}", task_type, table.name(), warning);
  logged = std::move(warnings);
}

StringMap Scheduler::PluginState(const TableState& table, std::string_view task_type) const {
  const auto stored = table.plugin_state.find(task_type);
  StringMap state = stored == table.plugin_state.end() ? StringMap() : stored->second;
  for (const Subtask* subtask : queue_.Unfinished(table.root)) {
    if (subtask->task.type != task_type) continue;
    for (const auto& [key, value] : subtask->spec.plugin_state) state[key] = value;
  }
  return state;
}

std::vector<Scheduler::CronJob> Scheduler::CronJobs() {
  SyncCronJobs();
  std::vector<CronJob> jobs;
  jobs.reserve(cron_jobs_.size());
  for (const auto& [key, job] : cron_jobs_) jobs.push_back(job);
  return jobs;
}

void Scheduler::Tick(const Settings& settings) {
  SyncCronJobs();
  FireCronJobs(settings.cron_enabled);
  if (settings.task_frequency > Millis(0) && term_.Now() - last_periodic_run_ >= settings.task_frequency) {
    last_periodic_run_ = term_.Now();
    Schedule({.tables = tables_.Named(), .triggered_by = kCronTrigger});
  }
  std::erase_if(kept_claims_, [&](const KeptClaim& claim) { return claim.until <= term_.Now(); });
  ExpireTasks(settings);
}

void Scheduler::SyncCronJobs() {
  std::map<JobKey, CronJob> jobs;
  for (const TableState* table : tables_.Named()) {
    for (const std::string& type : TypesOf(*table)) {
      const std::string expression = Lookup(table->config().tasks.at(type), kScheduleKey).value_or("");
      if (expression.empty()) continue;
      const JobKey key{table->root, type};
      CronJob& job = jobs[key] = std::move(cron_jobs_[key]);
      if (job.expression == expression) continue;
      job = {table->name(), type, expression};
      const Result<CronSchedule> schedule = CronSchedule::Parse(expression);
      LogIfFailed(schedule.status().In(fmt::format("{} on {} is not scheduled", type, table->name())));
      if (!schedule.ok()) continue;
      job.schedule = *schedule;
      job.next = schedule->NextAfter(term_.Now());
    }
  }
  cron_jobs_ = std::move(jobs);
}

void Scheduler::FireCronJobs(bool enabled) {
  const Instant now = term_.Now();
  for (auto& [key, job] : cron_jobs_) {
    if (!job.schedule || !job.next || *job.next > now) continue;
    const Instant due = *job.next;
    job.next = job.schedule->NextAfter(now);
    if (!enabled) continue;
    job.previous = due;
    Schedule({.tables = {tables_.FindByRoot(key.first)}, .task_type = job.task_type, .triggered_by = kCronTrigger});
  }
}

void Scheduler::ExpireTasks(const Settings& settings) {
  const Instant now = term_.Now();
  const Millis shortest = std::min(settings.keep_completed_tasks, settings.keep_failed_tasks);
  std::vector<SubtaskId> expired;
  for (const auto& [name, task] : queue_.tasks()) {
    if (now - task.info.created <= shortest) continue;
    const std::optional<Instant> finished = FinishTime(task);
    if (!finished) continue;
    const Millis keep =
        StateOf(task) == TaskState::kFailed ? settings.keep_failed_tasks : settings.keep_completed_tasks;
    if (now - *finished <= keep) continue;
    for (const Subtask* subtask : task.subtasks) expired.push_back(subtask->id);
  }
  // From the back, where taking one out of its task is cheap.
  for (; !expired.empty(); expired.pop_back()) queue_.Forget(expired.back());
}

}  // namespace tamp::controller
