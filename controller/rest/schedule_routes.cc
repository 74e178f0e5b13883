#include "common/base/json.h"
#include "controller/leader.h"
#include "controller/rest/api.h"
#include "controller/secrets.h"

namespace tamp::controller {
namespace {

using http::Request;

constexpr const char* kRetentionJob = "RetentionManager";
// Gauges are worked out whenever they are read, so they are as fresh as a run of this job would leave them.
constexpr const char* kGaugeJob = "TaskMetricsEmitter";
constexpr const char* kSchedulingJob = "PinotTaskManager";

// Those that `tableName` and `type` choose: all, by default.
Result<std::vector<const TableState*>> ChosenTables(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const std::optional<TableType> type, QueryTableType(request));
  const std::optional<std::string> name = QueryText(request, "tableName");
  return name ? leader.tables.Resolve(*name, type) : leader.tables.Named();
}

Result<ScheduleRequest> ReadScheduleRequest(Leader& leader, const Request& request) {
  ScheduleRequest chosen{.task_type = QueryText(request, "taskType"),
                         .minion_tag = QueryText(request, "minionInstanceTag")};
  if (chosen.task_type) TAMP_TRY(leader.scheduler.FindPlugin(*chosen.task_type));
  TAMP_ASSIGN(chosen.tables, ChosenTables(leader, request));
  return chosen;
}

Result<std::vector<SourceFolder>> FoldersToSchedule(Leader& leader, const Request& request, const Json& /*body*/) {
  TAMP_ASSIGN(const ScheduleRequest chosen, ReadScheduleRequest(leader, request));
  return leader.scheduler.FoldersOf(chosen);
}

Result<Json> Schedule(Leader& leader, const Request& request, const Json& /*body*/, const FolderViews& folders) {
  TAMP_ASSIGN(ScheduleRequest chosen, ReadScheduleRequest(leader, request));
  chosen.folders = &folders;
  const ScheduleResult result = leader.scheduler.Schedule(chosen);
  StringMap reply{{"generationErrors", Join(result.errors, "; ")}, {"schedulingErrors", Join(result.refusals, "; ")}};
  bool submitted = false;
  for (const auto& [type, names] : result.tasks) {
    reply[type] = Join(names, ",");
    submitted |= !names.empty();
  }
  if (!submitted && !result.errors.empty()) return Internal("{}", Join(result.errors, "; "));
  return Json(reply);
}

Result<std::string> AdhocField(const Json& body, const char* key, bool required) {
  const Json value = body.value(key, Json());
  if (!value.is_null() && !value.is_string()) return Invalid("{} must be a string", key);
  std::string text = ScalarText(value).value_or("");
  if (required && text.empty()) return Invalid("{} is required", key);
  return text;
}

Result<AdhocRequest> ReadAdhocRequest(Leader& leader, const Json& body) {
  // With taskConfigs misspelled, the task would run under other settings than the caller means.
  for (const auto& [key, value] : body.items()) {
    if (key != "taskType" && key != "tableName" && key != "taskName" && key != "taskConfigs")
      return Invalid("{} is not taskType, tableName, taskName or taskConfigs", Quoted(key));
  }
  AdhocRequest adhoc;
  TAMP_ASSIGN(adhoc.task_type, AdhocField(body, "taskType", true));
  TAMP_ASSIGN(adhoc.name, AdhocField(body, "taskName", false));
  TAMP_ASSIGN(const std::string table, AdhocField(body, "tableName", true));
  TAMP_ASSIGN(adhoc.tables, leader.tables.Resolve(table));
  if (const Json configs = body.value("taskConfigs", Json()); !configs.is_null()) {
    TAMP_ASSIGN(adhoc.configs, ToStringMap(configs).In("taskConfigs"));
  }
  return adhoc;
}

Result<std::vector<SourceFolder>> FoldersToExecute(Leader& leader, const Request& /*request*/, const Json& body) {
  TAMP_ASSIGN(const AdhocRequest adhoc, ReadAdhocRequest(leader, body));
  return leader.scheduler.FoldersOf(adhoc);
}

Result<Json> ExecuteAdhoc(Leader& leader, const Request& /*request*/, const Json& body, const FolderViews& folders) {
  TAMP_ASSIGN(AdhocRequest adhoc, ReadAdhocRequest(leader, body));
  adhoc.folders = &folders;
  TAMP_ASSIGN(const StringMap tasks, leader.scheduler.Execute(adhoc));
  return Json(tasks);
}

Result<std::vector<SourceFolder>> FoldersToDryRun(Leader& leader, const Request& request, const Json& /*body*/) {
  TAMP_ASSIGN(const TableState* table, leader.tables.ResolveOne(request.params.at("name")));
  return leader.scheduler.FoldersOf(ScheduleRequest{.tables = {table}, .task_type = QueryText(request, "taskType")});
}

Result<Json> DryRun(Leader& leader, const Request& request, const Json& /*body*/, const FolderViews& folders) {
  TAMP_ASSIGN(const TableState* table, leader.tables.ResolveOne(request.params.at("name")));
  const std::optional<std::string> asked = QueryText(request, "taskType");
  Json subtasks = Json::array();
  Json spent = Json::array();
  Json skipped = Json::array();
  Json warnings = Json::array();
  for (const std::string& type : asked ? std::vector{*asked} : leader.scheduler.TypesThatRun(*table)) {
    const Result<Plan> planned =
        leader.scheduler.PlanFor(*table, type, leader.term.config, asked.has_value(), &folders);
    // One type's missing folder or target must not hide the plans of the others.
    if (asked) TAMP_TRY(planned);
    const Plan failed{.warnings = {planned.status().message()}};
    const Plan& plan = planned.ok() ? *planned : failed;
    for (const std::string& name : plan.spent) spent.push_back({{"taskType", type}, {"segment", name}});
    for (const SubtaskSpec& spec : plan.subtasks) {
      int64_t rows = 0;
      for (const std::string& name : InputsOf(spec)) rows += table->segments.at(name).rows;
      subtasks.push_back(
          {{"taskType", type}, {"segments", InputsOf(spec)}, {"rows", rows}, {"configs", Masked(spec.configs)}});
      if (!spec.imports.empty()) subtasks.back()["files"] = spec.imports;
    }
    for (const Skip& skip : plan.skipped) {
      skipped.push_back(
          {{"taskType", type}, {"segment", skip.segment}, {"reason", skip.reason}, {"detail", skip.detail}});
    }
    for (const std::string& warning : plan.warnings) warnings.push_back(fmt::format("{}: {}", type, warning));
  }
  return Json{{"subtasks", std::move(subtasks)},
              {"spent", std::move(spent)},
              {"skipped", std::move(skipped)},
              {"warnings", std::move(warnings)}};
}

Result<const TableState*> MetadataTable(Leader& leader, const Request& request) {
  TAMP_TRY(leader.scheduler.FindPlugin(request.params.at("type")));
  return leader.tables.ResolveOne(request.params.at("table"));
}

Result<Json> GetMetadata(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const TableState* table, MetadataTable(leader, request));
  const StringMap state = leader.scheduler.PluginState(*table, request.params.at("type"));
  if (state.empty()) return Json::object();
  return Json{
      {"id", table->name()}, {"simpleFields", state}, {"mapFields", Json::object()}, {"listFields", Json::object()}};
}

Result<Json> DeleteMetadata(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const TableState* table, MetadataTable(leader, request));
  const std::string& type = request.params.at("type");
  // These would commit a state that follows from the old one.
  for (const Subtask* subtask : leader.queue.Claimants(table->root)) {
    if (subtask->task.type != type || (subtask->spec.reads.empty() && subtask->spec.viewed.empty())) continue;
    leader.queue.Finish(subtask->id, {SubtaskState::kDropped, Conflict("its task type's metadata was deleted")});
  }
  const TableState* holder = leader.scheduler.StateHolder(*table, type);
  if (holder != nullptr && holder->plugin_state.contains(type)) {
    TAMP_TRY(leader.tables.Append(holder->root, {.author = "REST", .task_type = type, .reset_plugin_state = true}));
  }
  return StatusReply(
      fmt::format("Successfully deleted metadata for task type: {} from table: {}", type, table->name()));
}

// Only the leader plans, so there is one record at most.
Result<Json> GeneratorDebug(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const TableState* table, MetadataTable(leader, request));
  TAMP_ASSIGN(const bool local_only, request.QueryFlag("localOnly", false));
  const std::string& type = request.params.at("type");
  const Generation* generation = leader.scheduler.GenerationOf(*table, type);
  if (generation == nullptr) {
    if (local_only) return NotFound("this leader has not planned {} for {}", type, table->name());
    return Json::array();
  }
  std::vector<std::string> successes;
  successes.reserve(generation->successes.size());
  for (const Instant time : generation->successes) successes.push_back(FormatIso(time));
  StringMap errors;
  for (const auto& [time, error] : generation->errors) errors[FormatIso(time)] = error;
  Json record{{"tableNameWithType", table->name()},
              {"taskType", type},
              {"mostRecentSuccessRunTS", successes},
              {"mostRecentErrorRunMessages", errors}};
  if (local_only) return record;
  return Json::array({record});
}

Result<Json> RunPeriodicJob(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const std::string job, RequiredQuery(request, "taskname"));
  if (job != kGaugeJob && job != kRetentionJob && job != kSchedulingJob)
    return NotFound("periodic task {} does not exist", Quoted(job));
  TAMP_ASSIGN(const auto tables, ChosenTables(leader, request));
  bool succeeded = true;
  if (job == kSchedulingJob) succeeded = leader.scheduler.Schedule({.tables = tables}).errors.empty();
  if (job == kRetentionJob) {
    for (const TableState* table : tables) leader.replacements.Expire(*table);
    if (QueryText(request, "tableName")) {
      for (const TableState* table : tables) leader.retention.Run({table->root});
    } else {
      leader.retention.Run(leader.tables.Roots());
    }
  }
  return Json{{"taskId", "api-" + leader.term.ids.ShortId()}, {"isSuccessful", succeeded}};
}

Json JobKey(const CronRuns::Job& job) { return {{"name", job.table}, {"group", job.task_type}}; }

Json FireTime(const std::optional<Instant>& time) { return time ? Json(EpochMs(*time)) : Json(); }

// Pinot's other fields describe Quartz's classes and threads.
Result<Json> SchedulerInformation(Leader& leader, const Request& /*request*/) {
  if (!SettingsOrDefaults(leader.term.config).cron_enabled)
    return NotFound("cron is off: controller.task.scheduler.enabled is false");
  Json jobs = Json::array();
  for (const CronRuns::Job& job : leader.cron_runs.Jobs()) {
    jobs.push_back(
        {{"JobKey", JobKey(job)}, {"NextFireTime", FireTime(job.next)}, {"PreviousFireTime", FireTime(job.previous)}});
  }
  return Json{{"SchedulerName", "Tamp"},
              {"SchedulerInstanceId", leader.cluster_id},
              {"InStandbyMode", false},
              {"RunningSince", EpochMs(leader.cron_runs.running_since())},
              {"NumberOfJobsExecuted", leader.cron_runs.firings()},
              {"JobDetails", std::move(jobs)}};
}

Result<Json> JobKeys(Leader& leader, const Request& /*request*/) {
  Json keys = Json::array();
  for (const CronRuns::Job& job : leader.cron_runs.Jobs()) keys.push_back(JobKey(job));
  return keys;
}

Result<Json> JobDetails(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const std::string table, RequiredQuery(request, "tableName"));
  TAMP_ASSIGN(const std::string type, RequiredQuery(request, "taskType"));
  for (const CronRuns::Job& job : leader.cron_runs.Jobs()) {
    if (job.table != table || job.task_type != type) continue;
    const Json trigger{{"TriggerType", "CronTrigger"},
                       {"TimeZone", "UTC"},
                       {"CronExpression", job.expression},
                       {"NextFireTime", FireTime(job.next)},
                       {"PreviousFireTime", FireTime(job.previous)}};
    return Json{{"JobKey", JobKey(job)}, {"JobDataMap", Json::object()}, {"Triggers", Json::array({trigger})}};
  }
  return NotFound("table {} has no schedule for {}", Quoted(table), Quoted(type));
}

}  // namespace

void AddScheduleRoutes(const Api& api) {
  constexpr auto kTag = TextParameter("minionInstanceTag", "Run on minions with this tag, whatever the tables say");
  constexpr auto kJob = TextParameter("taskname", "One of /periodictask/names").Required();
  constexpr auto kLocalOnly = FlagParameter("localOnly", "Give the leader's record alone, and not in an array");
  api.AddPlanning(
      {"POST", "/tasks/schedule", "Plan and queue tasks", {param::kTaskType, param::kTableName, param::kType, kTag}},
      {FoldersToSchedule, Schedule});
  api.AddPlanning({"POST",
                   "/tasks/execute",
                   "Run a task once, from {taskType, tableName, taskName, taskConfigs}",
                   {},
                   Content::kJson},
                  {FoldersToExecute, ExecuteAdhoc});
  api.Add({"GET",
           "/tasks/generator/{table}/{type}/debug",
           "List a generator's latest successes and errors",
           {param::kTable, param::kQueue, kLocalOnly}},
          GeneratorDebug);
  api.Add({"GET", "/tasks/scheduler/information", "Describe the cron scheduler and its jobs", {}},
          SchedulerInformation);
  api.AddPlanning({"GET",
                   "/tables/{name}/plan",
                   "Show what would be scheduled, and why the rest would not",
                   {param::kName, param::kTaskType}},
                  {FoldersToDryRun, DryRun});
  api.Add({"GET",
           "/tasks/{type}/{table}/metadata",
           "Get a task type's stored state for a table",
           {param::kQueue, param::kTable}},
          GetMetadata);
  api.Add({"DELETE",
           "/tasks/{type}/{table}/metadata",
           "Reset a task type's stored state for a table",
           {param::kQueue, param::kTable}},
          DeleteMetadata);
  api.Add({"GET", "/tasks/scheduler/jobKeys", "List the cron schedules", {}}, JobKeys);
  api.Add({"GET",
           "/tasks/scheduler/jobDetails",
           "Get a schedule's last and next firing",
           {param::kTableName.Required(), param::kTaskType.Required()}},
          JobDetails);
  api.Add({"GET", "/periodictask/names", "List the periodic jobs", {}},
          [](Leader&, const Request&) { return Json::array({kSchedulingJob, kRetentionJob, kGaugeJob}); });
  api.Add({"GET", "/periodictask/run", "Run a periodic job now", {kJob, param::kTableName, param::kType}},
          RunPeriodicJob);
  api.Add({"POST", "/periodictask/run", "Run a periodic job now", {kJob, param::kTableName, param::kType}},
          RunPeriodicJob);
}

}  // namespace tamp::controller
