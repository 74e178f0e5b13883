#include "common/base/json.h"
#include "controller/leader.h"
#include "controller/rest/api.h"
#include "controller/secrets.h"

namespace tamp::controller {
namespace {

using http::Request;

constexpr const char* kRetentionJob = "RetentionManager";
constexpr const char* kSchedulingJob = "PinotTaskManager";

// Those that `tableName` and `type` choose: all, by default.
Result<std::vector<const TableState*>> ChosenTables(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const std::optional<TableType> type, QueryTableType(request));
  const std::optional<std::string> name = QueryText(request, "tableName");
  return name ? leader.tables.Resolve(*name, type) : leader.tables.Named();
}

Result<Json> Schedule(Leader& leader, const Request& request) {
  ScheduleRequest chosen{.task_type = QueryText(request, "taskType"),
                         .minion_tag = QueryText(request, "minionInstanceTag")};
  if (chosen.task_type) TAMP_TRY(leader.scheduler.FindPlugin(*chosen.task_type));
  TAMP_ASSIGN(chosen.tables, ChosenTables(leader, request));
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

Result<Json> DryRun(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const TableState* table, leader.tables.ResolveOne(request.params.at("name")));
  const std::optional<std::string> asked = QueryText(request, "taskType");
  Json subtasks = Json::array();
  Json spent = Json::array();
  Json skipped = Json::array();
  Json warnings = Json::array();
  for (const std::string& type : asked ? std::vector{*asked} : leader.scheduler.TypesThatRun(*table)) {
    TAMP_ASSIGN(const Plan plan, leader.scheduler.PlanFor(*table, type, leader.term.config, asked.has_value()));
    for (const std::string& name : plan.spent) spent.push_back({{"taskType", type}, {"segment", name}});
    for (const SubtaskSpec& spec : plan.subtasks) {
      int64_t rows = 0;
      for (const std::string& name : InputsOf(spec)) rows += table->segments.at(name).rows;
      subtasks.push_back(
          {{"taskType", type}, {"segments", InputsOf(spec)}, {"rows", rows}, {"configs", Masked(spec.configs)}});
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
  if (table->plugin_state.contains(type)) {
    TAMP_TRY(leader.tables.Append(table->root, {.author = "REST", .task_type = type, .reset_plugin_state = true}));
  }
  return StatusReply(
      fmt::format("Successfully deleted metadata for task type: {} from table: {}", type, table->name()));
}

Result<Json> RunPeriodicJob(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const std::string job, RequiredQuery(request, "taskname"));
  if (job != kRetentionJob && job != kSchedulingJob) return NotFound("periodic task {} does not exist", Quoted(job));
  TAMP_ASSIGN(const auto tables, ChosenTables(leader, request));
  bool succeeded = true;
  if (job == kRetentionJob) {
    for (const TableState* table : tables) leader.replacements.Expire(*table);
  }
  if (job == kSchedulingJob) {
    succeeded = leader.scheduler.Schedule({.tables = tables}).errors.empty();
  } else if (QueryText(request, "tableName")) {
    for (const TableState* table : tables) leader.retention.Run({table->root});
  } else {
    leader.retention.Run(leader.tables.Roots());
  }
  return Json{{"taskId", "api-" + leader.term.ids.ShortId()}, {"isSuccessful", succeeded}};
}

Json JobKey(const CronRuns::Job& job) { return {{"name", job.table}, {"group", job.task_type}}; }

Result<Json> JobKeys(Leader& leader, const Request& /*request*/) {
  Json keys = Json::array();
  for (const CronRuns::Job& job : leader.cron_runs.Jobs()) keys.push_back(JobKey(job));
  return keys;
}

Result<Json> JobDetails(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const std::string table, RequiredQuery(request, "tableName"));
  TAMP_ASSIGN(const std::string type, RequiredQuery(request, "taskType"));
  const auto time = [](const std::optional<Instant>& instant) { return instant ? Json(EpochMs(*instant)) : Json(); };
  for (const CronRuns::Job& job : leader.cron_runs.Jobs()) {
    if (job.table != table || job.task_type != type) continue;
    const Json trigger{{"TriggerType", "CronTrigger"},
                       {"TimeZone", "UTC"},
                       {"CronExpression", job.expression},
                       {"NextFireTime", time(job.next)},
                       {"PreviousFireTime", time(job.previous)}};
    return Json{{"JobKey", JobKey(job)}, {"JobDataMap", Json::object()}, {"Triggers", Json::array({trigger})}};
  }
  return NotFound("table {} has no schedule for {}", Quoted(table), Quoted(type));
}

}  // namespace

void AddScheduleRoutes(const Api& api) {
  api.Add("POST", "/tasks/schedule", Schedule);
  api.Add("GET", "/tables/{name}/plan", DryRun);
  api.Add("GET", "/tasks/{type}/{table}/metadata", GetMetadata);
  api.Add("DELETE", "/tasks/{type}/{table}/metadata", DeleteMetadata);
  api.Add("GET", "/tasks/scheduler/jobKeys", JobKeys);
  api.Add("GET", "/tasks/scheduler/jobDetails", JobDetails);
  api.Add("GET", "/periodictask/names",
          [](Leader&, const Request&) { return Json::array({kSchedulingJob, kRetentionJob}); });
  api.Add("GET", "/periodictask/run", RunPeriodicJob);
  api.Add("POST", "/periodictask/run", RunPeriodicJob);
}

}  // namespace tamp::controller
