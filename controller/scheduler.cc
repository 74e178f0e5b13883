#include "controller/scheduler.h"

#include <algorithm>
#include <list>
#include <unordered_map>
#include <unordered_set>

#include "common/base/log.h"
#include "common/catalog/adhoc.h"
#include "controller/needs.h"

namespace tamp::controller {
namespace {

constexpr Metric kScheduled{"tamp_subtasks_scheduled_total", "Subtasks that generators planned."};
constexpr Metric kGenerationErrors{"tamp_generation_errors_total", "Generator runs that failed."};
constexpr Metric kGenerationTime{"tamp_generation_duration_seconds", "How long generator runs took."};
constexpr Metric kSpent{"tamp_segments_spent_total", "Segments with no valid row that a commit alone removed."};

// A generator's mistake must not let two subtasks share an input.
Status CheckClaims(const TableState& table, const std::vector<UnfinishedSubtask>& unfinished, const Plan& plan) {
  if (plan.subtasks.empty() && plan.spent.empty()) return {};
  std::unordered_set<std::string_view> claimed;
  for (const UnfinishedSubtask& subtask : unfinished)
    claimed.insert(subtask.spec->segments.begin(), subtask.spec->segments.end());
  const auto claim = [&](const std::string& name) {
    const bool free = table.segments.contains(name) && claimed.insert(name).second;
    return free ? Status() : Internal("the generator chose {}, which is not free", name);
  };
  for (const SubtaskSpec& subtask : plan.subtasks) {
    for (const std::string& name : subtask.segments) TAMP_TRY(claim(name));
    const bool is_in_table =
        std::ranges::all_of(subtask.viewed, [&](const auto& name) { return table.segments.contains(name); });
    if (!subtask.viewed.empty() && !(is_in_table && subtask.segments.empty()))
      return Internal("the generator would view segments beside claimed ones, or that the table lacks");
  }
  for (const std::string& name : plan.spent) {
    TAMP_TRY(claim(name));
    if (StandingOf(table.segments.at(name), table.keys).live > 0) {
      return Internal("the generator would remove {}, which has live rows", name);
    }
  }
  return {};
}

void ExplainParked(const SubtasksById& parked, Plan& plan) {
  if (parked.empty()) return;
  std::unordered_map<std::string_view, const Subtask*> holders;
  for (const auto& [id, subtask] : parked) {
    for (const std::string& name : subtask->spec.segments) holders[name] = subtask;
    for (const std::string& uri : subtask->spec.imports) holders[uri] = subtask;
  }
  for (Skip& skip : plan.skipped) {
    const auto holder = holders.find(skip.segment);
    if (holder == holders.end()) continue;
    skip.reason = kParked;
    skip.detail = fmt::format("with {}: {}", holder->second->name, holder->second->info);
  }
  plan.warnings.push_back(
      fmt::format("the table has {} parked subtask(s), which 'tamp task retry' releases", parked.size()));
}

void RecordGeneration(Generation& generation, Instant began, const Status& outcome) {
  constexpr size_t kKept = 5;
  generation.error = outcome.message();
  if (outcome.ok()) {
    generation.last_success = began;
    generation.successes.insert(began);
  } else {
    generation.errors[began] = outcome.message();
  }
  if (generation.successes.size() > kKept) generation.successes.erase(generation.successes.begin());
  if (generation.errors.size() > kKept) generation.errors.erase(generation.errors.begin());
}

// A type that the table does not list has had no chance to name a tag, so any minion will do.
std::string TagOrDefault(std::string tag, const TableState& table, const std::string& task_type) {
  return tag.empty() && table.config().tasks.contains(task_type) ? kUntaggedMinion : std::move(tag);
}

Status TooManySubtasks(size_t count, int64_t limit) {
  return Invalid("it has {} subtasks, and minion.maxAllowedSubTasksPerTask is {}", count, limit);
}

}  // namespace

Scheduler::Scheduler(Term& term, Tables& tables, TaskQueue& queue, const Streams& streams, const Controls& controls)
    : term_(term), tables_(tables), queue_(queue), streams_(streams), controls_(controls), scope_(term.loop) {
  for (const TableState* table : tables_.Named()) {
    for (const auto& [type, block] : table->config().tasks) {
      if (term_.plugins.Find(type) == nullptr)
        LogWarning(About{table->name()}, "{} lists {}, which this controller has no plugin for", table->name(),
                   Quoted(type));
    }
  }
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

std::vector<std::string> Scheduler::TypesThatRun(const TableState& table) const {
  std::vector<std::string> types = TypesOf(table);
  for (const auto& plugin : term_.plugins.all) {
    if (plugin->Due(table) == Cadence::kContinuous && !table.config().tasks.contains(plugin->type()))
      types.emplace_back(plugin->type());
  }
  return types;
}

std::vector<SourceFolder> Scheduler::FoldersOf(const ScheduleRequest& request) const {
  std::vector<SourceFolder> folders;
  for (const TableState* table : request.tables) {
    for (const std::string& type : request.task_type ? std::vector{*request.task_type} : TypesOf(*table)) {
      const TaskPlugin* plugin = term_.plugins.FindListable(type);
      const StringMap* block = plugin == nullptr ? nullptr : BlockFor(*table->definition, *plugin);
      if (block != nullptr) std::ranges::move(plugin->Folders(*table->definition, *block), std::back_inserter(folders));
    }
  }
  return folders;
}

std::vector<SourceFolder> Scheduler::FoldersOf(const AdhocRequest& request) const {
  std::vector<SourceFolder> folders;
  const TaskPlugin* plugin = term_.plugins.FindListable(request.task_type);
  if (plugin == nullptr) return folders;
  for (const TableState* table : request.tables) {
    const Result<AdhocSettings> settings = ResolveAdhocSettings(*table->definition, *plugin, request.configs);
    if (settings.ok())
      std::ranges::move(plugin->Folders(*table->definition, settings->block), std::back_inserter(folders));
  }
  return folders;
}

Result<Plan> Scheduler::PlanFor(const TableState& table, const std::string& task_type, const ClusterConfig& cluster,
                                bool by_name, const FolderViews* folders) const {
  TAMP_ASSIGN(const TaskPlugin* plugin, FindPlugin(task_type));
  const StringMap* block = BlockFor(*table.definition, *plugin);
  if (block == nullptr) return Plan{.warnings = {"the table does not list this task type"}};
  return PlanWith(table, *plugin, *block, cluster, by_name, folders);
}

Result<Plan> Scheduler::PlanWith(const TableState& table, const TaskPlugin& plugin, const StringMap& block,
                                 const ClusterConfig& cluster, bool by_name, const FolderViews* folders) const {
  const std::string_view task_type = plugin.type();
  std::vector<UnfinishedSubtask> unfinished;
  for (const Subtask* subtask : queue_.Claimants(table.root)) {
    unfinished.push_back({subtask->name, subtask->task.type, &subtask->spec, subtask->parked});
  }
  for (const auto& [failed, until] : kept_claims_) {
    if (by_name || until <= term_.Now() || failed.table_root != table.root || failed.task.type != task_type) continue;
    unfinished.push_back({failed.name, failed.task.type, &failed.spec});
  }
  std::list<std::pair<std::string, SubtaskSpec>> staged;
  for (const auto& [id, replacement] : table.replacements) {
    if (replacement.state != ReplacementState::kInProgress) continue;
    const auto& [name, claim] = staged.emplace_back("lineage entry " + id, SubtaskSpec{.segments = replacement.from});
    unfinished.push_back({name, "", &claim});
  }
  const StreamViews views = streams_.ViewsOf(table);
  const TableState* target = plugin.Target(*table.definition) ? StateHolder(table, task_type) : nullptr;
  TAMP_ASSIGN(Plan plan,
              plugin.Generate({table, block, unfinished, cluster, term_.Now(), by_name, &views, folders, target}));
  TAMP_TRY(CheckClaims(table, unfinished, plan));
  ExplainParked(queue_.WorkOf(table.root).parked, plan);
  return plan;
}

std::vector<Arrears> Scheduler::ArrearsOf(const TableState& table, const std::string& task_type) const {
  const TaskPlugin* plugin = term_.plugins.FindListable(task_type);
  const StringMap* block = plugin == nullptr ? nullptr : BlockFor(*table.definition, *plugin);
  return block == nullptr ? std::vector<Arrears>() : plugin->ArrearsOf({table, *block, {}, term_.config, term_.Now()});
}

const Generation* Scheduler::GenerationOf(const TableState& table, const std::string& task_type) const {
  const auto found = generations_.find({table.root, task_type});
  return found == generations_.end() ? nullptr : &found->second;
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
  Pass pass{request, term_.config, SettingsOrDefaults(term_.config)};
  for (const TableState* table : request.tables) {
    for (const std::string& type : request.task_type ? std::vector{*request.task_type} : TypesOf(*table)) {
      ScheduleOne(pass, *table, type);
    }
  }
  return std::move(pass.result);
}

void Scheduler::ScheduleOne(Pass& pass, const TableState& table, const std::string& task_type) {
  const TaskPlugin* plugin = term_.plugins.FindListable(task_type);
  const StringMap* block = plugin == nullptr ? nullptr : BlockFor(*table.definition, *plugin);
  if (block == nullptr) return;
  const auto about = [&](std::string_view what) { return fmt::format("{} on {}: {}", task_type, table.name(), what); };
  if (const std::optional<std::string> refusal = Refusal(pass, table, *plugin)) {
    LogChangedWarnings(table, task_type, {*refusal});
    return pass.result.refusals.push_back(about(*refusal));
  }
  if (pass.request.folders == nullptr) {
    std::vector<SourceFolder> folders = plugin->Folders(*table.definition, *block);
    if (!folders.empty()) return ScheduleOnceListed(table, task_type, pass.request.triggered_by, std::move(folders));
  }
  const Labels labels{{"table", table.name()}, {"task_type", task_type}};
  pass.result.tasks.try_emplace(task_type);
  const Instant began = term_.Now();
  Result<Plan> plan = PlanWithinLimit(pass, table, task_type);
  term_.metrics.Observe(kGenerationTime, {{"task_type", task_type}}, term_.Now() - began);
  if (const Status removed = plan.ok() ? RemoveSpent(table, task_type, plan->spent) : Status(); !removed.ok())
    plan = removed;
  LogChangedWarnings(table, task_type, plan.ok() ? plan->warnings : std::vector{plan.status().message()});
  RecordGeneration(generations_[{table.root, task_type}], began, plan.status());
  term_.metrics.Count(kGenerationErrors, labels, plan.ok() ? 0 : 1);
  if (!plan.ok()) return pass.result.errors.push_back(about(plan.status().message()));
  term_.metrics.Count(kScheduled, labels, static_cast<double>(plan->subtasks.size()));
  if (plan->subtasks.empty()) return;
  const std::string tag =
      TagOrDefault(pass.request.minion_tag.value_or(Lookup(*block, kMinionTagKey).value_or("")), table, task_type);
  const TaskInfo task = TaskWithRoom(pass, task_type, tag, std::ssize(plan->subtasks));
  Enqueue(table, task, std::move(plan->subtasks));
}

// A run that falls due while the listing for an earlier one is under way is covered by that.
void Scheduler::ScheduleOnceListed(const TableState& table, const std::string& task_type, std::string triggered_by,
                                   std::vector<SourceFolder> folders) {
  JobKey job{table.root, task_type};
  if (!being_listed_.insert(job).second) return;
  scope_.Await(
      [list = term_.outside.list_folder, folders = std::move(folders)] { return ListFolders(list, folders); },
      [this, job = std::move(job), triggered_by = std::move(triggered_by)](const FolderViews& views) {
        being_listed_.erase(job);
        const TableState* listed = tables_.FindByRoot(job.first);
        if (listed == nullptr || listed->dropped) return;
        Schedule({.tables = {listed}, .task_type = job.second, .triggered_by = triggered_by, .folders = &views});
      });
}

void Scheduler::Enqueue(const TableState& table, const TaskInfo& task, std::vector<SubtaskSpec> subtasks) {
  for (SubtaskSpec& spec : subtasks) {
    queue_.Add({.task = task, .table_root = table.root, .table_name = table.name(), .spec = std::move(spec)});
  }
}

// Its errors come of the caller's settings, so they are not recorded against the table's generator.
Result<Scheduler::AdhocPlan> Scheduler::PlanAdhoc(const Pass& pass, const TableState& table, const TaskPlugin& plugin,
                                                  const StringMap& configs) const {
  TAMP_ASSIGN(const AdhocSettings settings, ResolveAdhocSettings(*table.definition, plugin, configs));
  AdhocPlan adhoc{&table,
                  TagOrDefault(Lookup(settings.block, kMinionTagKey).value_or(""), table, std::string(plugin.type()))};
  if (controls_.IsStopped(plugin.type())) return adhoc;
  if (const std::optional<std::string> refusal = Refusal(pass, table, plugin)) return Conflict("{}", *refusal);
  TAMP_ASSIGN(adhoc.plan,
              PlanWith(table, plugin, settings.block, pass.cluster, /*by_name=*/true, pass.request.folders));
  // The reply has no room for a warning, and a misspelled aggregation would change rows for good.
  for (const auto& [key, value] : settings.overrides) {
    const std::string unknown = fmt::format("the key {} is unknown", Quoted(key));
    if (std::ranges::any_of(adhoc.plan.warnings, [&](const std::string& line) { return line.starts_with(unknown); }))
      return Invalid("taskConfigs: {}", unknown);
  }
  for (SubtaskSpec& spec : adhoc.plan.subtasks) PackAdhocSettings(settings.overrides, spec.configs);
  return adhoc;
}

Result<StringMap> Scheduler::Execute(const AdhocRequest& request) {
  const std::string& type = request.task_type;
  TAMP_ASSIGN(const TaskPlugin* plugin, FindPlugin(type));
  TAMP_TRY(CheckAdhocName(request.name));
  const std::string shared_name = request.name.empty() ? "" : fmt::format("Task_{}_{}", type, request.name);
  if (queue_.tasks().contains(shared_name)) return Conflict("task {} already exists", Quoted(shared_name));
  const ScheduleRequest trigger{.triggered_by = kAdhocTrigger, .folders = request.folders};
  const Pass pass{trigger, term_.config, SettingsOrDefaults(term_.config)};

  std::vector<AdhocPlan> plans;
  size_t in_task = 0;
  for (const TableState* table : request.tables) {
    const std::string context = fmt::format("{} on {}", type, table->name());
    TAMP_ASSIGN(plans.emplace_back(), PlanAdhoc(pass, *table, *plugin, request.configs).In(context));
    in_task = (shared_name.empty() ? 0 : in_task) + plans.back().plan.subtasks.size();
    const int64_t limit = pass.settings.max_subtasks;
    if (limit > 0 && static_cast<int64_t>(in_task) > limit) return TooManySubtasks(in_task, limit).In(context);
    if (!shared_name.empty() && plans.back().minion_tag != plans.front().minion_tag) {
      return Invalid("the two tables differ in {}, so they cannot share a taskName: name one of them", kMinionTagKey);
    }
  }
  for (const AdhocPlan& each : plans) TAMP_TRY(RemoveSpent(*each.table, type, each.plan.spent));

  StringMap tasks;
  for (auto& [table, tag, plan] : plans) {
    for (const std::string& warning : plan.warnings)
      LogWarning(About{table->name()}, "{} on {}: {}", type, table->name(), warning);
    if (plan.subtasks.empty()) continue;
    std::string& name = tasks[table->name()] = shared_name;
    if (name.empty()) name = fmt::format("Task_{}_{}_{}", type, table->name(), term_.ids.Uuid());
    term_.metrics.Count(kScheduled, {{"table", table->name()}, {"task_type", type}},
                        static_cast<double>(plan.subtasks.size()));
    Enqueue(*table, NewTask(pass, name, type, tag), std::move(plan.subtasks));
  }
  return tasks;
}

std::optional<std::string> Scheduler::HoldOn(const TableState& table, const TaskPlugin& plugin) const {
  const StringMap* block = BlockFor(*table.definition, plugin);
  const bool ingests = block != nullptr && !plugin.Sources(*table.definition, *block).empty();
  return controls_.HoldOn(table.root, plugin.type(), ingests);
}

std::optional<std::string> Scheduler::Refusal(const Pass& pass, const TableState& table,
                                              const TaskPlugin& plugin) const {
  if (std::optional<std::string> hold = HoldOn(table, plugin)) return hold;
  // Automatic runs keep their own tasks few, and ingestion is among them.
  const int64_t capacity = pass.request.triggered_by == kDueTrigger ? 0 : pass.settings.queue_capacity;
  const auto listed = queue_.tasks_by_type().find(plugin.type());
  if (capacity <= 0 || listed == queue_.tasks_by_type().end() || listed->second < capacity) return std::nullopt;
  return fmt::format("its queue has reached controller.task.queue.capacity, of {} task(s)", capacity);
}

Result<Plan> Scheduler::PlanWithinLimit(const Pass& pass, const TableState& table, const std::string& task_type) {
  const ScheduleRequest& request = pass.request;
  TAMP_ASSIGN(Plan plan, PlanFor(table, task_type, pass.cluster,
                                 request.task_type && request.triggered_by != kDueTrigger, request.folders));
  const int64_t limit = pass.settings.max_subtasks;
  if (limit <= 0 || std::ssize(plan.subtasks) <= limit) return plan;
  if (request.triggered_by == kManualTrigger) return TooManySubtasks(plan.subtasks.size(), limit);
  plan.subtasks.resize(static_cast<size_t>(limit));
  plan.warnings.push_back(fmt::format("each run is cut to {} subtask(s) by minion.maxAllowedSubTasksPerTask", limit));
  return plan;
}

// Tables share a task for as long as it stays within the limit.
TaskInfo Scheduler::TaskWithRoom(Pass& pass, const std::string& task_type, const std::string& tag, int64_t subtasks) {
  std::string& name = pass.open_tasks[{task_type, tag}];
  const int64_t limit = pass.settings.max_subtasks;
  if (!name.empty()) {
    const Task& open = queue_.tasks().at(name);
    if (limit <= 0 || open.tally.total() + subtasks <= limit) return open.info;
  }
  name = fmt::format("Task_{}_{}_{}", task_type, term_.ids.Uuid(), EpochMs(term_.Now()));
  pass.result.tasks[task_type].push_back(name);
  return NewTask(pass, name, task_type, tag);
}

TaskInfo Scheduler::NewTask(const Pass& pass, std::string name, const std::string& task_type,
                            const std::string& tag) const {
  const auto [timeout, max_attempts, max_per_minion] = ReadAttemptLimits(pass.cluster, task_type, tag);
  return {std::move(name), task_type,     pass.request.triggered_by, tag, term_.Now(), timeout,
          max_attempts,    max_per_minion};
}

void Scheduler::KeepClaims(const Subtask& failed, Instant until) {
  std::erase_if(kept_claims_, [&](const KeptClaim& claim) { return claim.until <= term_.Now(); });
  kept_claims_.push_back({failed, until});
}

Status Scheduler::RemoveSpent(const TableState& table, const std::string& task_type,
                              std::vector<std::string> segments) {
  if (segments.empty()) return {};
  const size_t count = segments.size();
  TAMP_TRY(tables_.Append(table.root,
                          {.operation = Operation::kRewrite, .author = task_type, .removed = std::move(segments)}));
  LogInfo(About{table.name()}, "{} removes {} segment(s) of {} that have no valid row", task_type, count, table.name());
  term_.metrics.Count(kSpent, {{"table", table.name()}}, static_cast<double>(count));
  return {};
}

// A schedule that fires every few seconds would otherwise repeat itself all day.
void Scheduler::LogChangedWarnings(const TableState& table, const std::string& task_type,
                                   std::vector<std::string> warnings) {
  std::vector<std::string>& logged = logged_warnings_[{table.root, task_type}];
  if (logged == warnings) return;
  for (const std::string& warning : warnings)
    LogWarning(About{table.name()}, "{} on {}: {}", task_type, table.name(), warning);
  logged = std::move(warnings);
}

const TableState* Scheduler::StateHolder(const TableState& table, std::string_view task_type) const {
  const TaskPlugin* plugin = term_.plugins.Find(task_type);
  const std::optional<std::string> target = plugin == nullptr ? std::nullopt : plugin->Target(*table.definition);
  return target ? tables_.Find(*target) : &table;
}

StringMap Scheduler::PluginState(const TableState& table, std::string_view task_type) const {
  const TableState* holder = StateHolder(table, task_type);
  if (holder == nullptr) return {};
  const auto stored = holder->plugin_state.find(task_type);
  StringMap state = stored == holder->plugin_state.end() ? StringMap() : stored->second;
  for (const Subtask* subtask : queue_.Unfinished(table.root)) {
    if (subtask->task.type != task_type) continue;
    for (const auto& [key, value] : subtask->spec.plugin_state) state[key] = value;
  }
  return state;
}

}  // namespace tamp::controller
