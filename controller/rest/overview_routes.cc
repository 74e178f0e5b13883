#include <algorithm>

#include "common/base/json.h"
#include "controller/demand.h"
#include "controller/leader.h"
#include "controller/rest/api.h"
#include "controller/rest/task_views.h"

// The cluster at a glance, for the console.
namespace tamp::controller {
namespace {

constexpr int64_t kRecentTasks = 50;

Json MsOrNull(const std::optional<Instant>& time) { return time ? Json(EpochMs(*time)) : Json(); }

// Partitions that are stopped for one reason share an entry.
Json StreamSummary(const Leader& leader, const TableState& table) {
  if (leader.streams.TopicsOf(table.root).empty()) return nullptr;
  const Json status = PauseStatus(leader, table);
  std::optional<int64_t> lag;
  std::map<Json, int64_t> stops;
  for (const Json& partition : status["partitions"]) {
    if (!partition["lag"].is_null()) lag = lag.value_or(0) + partition["lag"].get<int64_t>();
    if (partition["state"] == "CONSUMING") continue;
    ++stops[{{"state", partition["state"]}, {"reasonCode", partition["reasonCode"]}, {"reason", partition["reason"]}}];
  }
  Json stopped = Json::array();
  for (const auto& [stop, partitions] : stops) stopped.emplace_back(stop)["partitions"] = partitions;
  return {{"lag", lag ? Json(*lag) : Json()},
          {"partitions", status["partitions"].size()},
          {"paused", status["pauseFlag"]},
          {"stopped", stopped},
          {"errors", status["errors"]}};
}

Json TypeSummary(const Leader& leader, const TableState& table, const std::string& type, const Settings& settings) {
  const Generation* generation = leader.scheduler.GenerationOf(table, type);
  const LatestEnds& ends = leader.queue.EndsOf(table.root, type);
  Json levels = Json::array();
  for (const Arrears& each : leader.scheduler.ArrearsOf(table, type)) {
    levels.push_back({{"level", each.level}, {"pendingBuckets", each.buckets}, {"delayBuckets", each.delay_buckets}});
  }
  return {{"taskType", type},
          {"nextRunMs", MsOrNull(leader.cron_runs.NextRun(table, type, settings))},
          {"lastCompletedMs", MsOrNull(ends.completed)},
          {"lastFailure", ends.failed > ends.completed ? Json(ends.failure) : Json()},
          {"error", generation == nullptr || generation->error.empty() ? Json() : Json(generation->error)},
          {"levels", levels}};
}

Json TableSummary(const Leader& leader, const TableState& table, const Settings& settings) {
  const TableSize size = SizeOf(table);
  const TableWork& work = leader.queue.WorkOf(table.root);
  const TableControls& controls = leader.controls.OfTable(table.root);
  const Status publishing = leader.tables.publisher().ProgressOf(table.root).problem;
  int64_t running = 0;
  for (const auto& [type, backlog] : work.by_type) running += backlog.running;
  Json types = Json::array();
  for (const std::string& type : leader.scheduler.TypesThatRun(table))
    types.push_back(TypeSummary(leader, table, type, settings));
  Json summary;
  summary["name"] = table.name();
  summary["segments"] = table.segments.size();
  summary["rows"] = size.rows;
  summary["liveRows"] = size.live_rows;
  summary["bytes"] = size.bytes;
  summary["keyCount"] = table.definition->keyed() ? Json(CurrentSet(table).KeyCount(*table.definition)) : Json();
  summary["running"] = running;
  summary["waiting"] = std::ssize(work.unfinished) - running;
  summary["parked"] = work.parked.size();
  summary["parkedCause"] = work.parked.empty() ? Json() : Json(work.parked.begin()->second->info);
  summary["paused"] = controls.paused;
  summary["quarantined"] = controls.quarantined;
  summary["onHold"] = table.hold.held;
  summary["publishProblem"] = publishing.ok() ? Json() : Json(publishing.message());
  summary["stream"] = StreamSummary(leader, table);
  summary["taskTypes"] = std::move(types);
  return summary;
}

Json Overview(const Leader& leader, const std::string& own_url) {
  const Demand demand = SurveyDemand(leader);
  Json reply{{"timeMs", EpochMs(leader.term.Now())},
             {"leader", {{"url", own_url}, {"epoch", leader.journal.epoch()}}},
             {"minions", MinionsJson(leader)},
             {"targets", TargetsJson(leader)},
             {"stoppedTaskTypes", leader.controls.record().stopped_types}};
  for (const char* list : {"demand", "held", "tables"}) reply[list] = Json::array();
  for (const auto& [tag, of_tag] : demand.by_tag) {
    reply["demand"].push_back({{"minionTag", tag},
                               {"dispatchable", of_tag.dispatchable},
                               {"running", of_tag.running},
                               {"minions", of_tag.minions},
                               {"tables", of_tag.tables},
                               {"waitingSinceMs", MsOrNull(of_tag.oldest)}});
  }
  for (const auto& [what, subtasks] : demand.held) {
    const auto& [reason, table, type] = what;
    reply["held"].push_back({{"reason", reason}, {"table", table}, {"taskType", type}, {"subtasks", subtasks}});
  }
  const Settings settings = SettingsOrDefaults(leader.term.config);
  for (const TableState* table : leader.tables.Named())
    reply["tables"].push_back(TableSummary(leader, *table, settings));
  return reply;
}

Json TaskSummary(const Leader& leader, const TaskPart& part) {
  const TaskInfo& info = part.info();
  std::vector<std::string> tables;
  for (const auto& [root, tally] : leader.queue.tasks().at(info.name).by_table) {
    const TableState* table = leader.tables.FindByRoot(root);
    tables.push_back(table == nullptr ? root : table->name());
  }
  return {{"name", info.name},
          {"taskType", info.type},
          {"state", StateName(part, leader.controls)},
          {"triggeredBy", info.triggered_by},
          {"tables", tables},
          {"subtaskCount", CountJson(part.tally())},
          {"createdMs", EpochMs(info.created)},
          {"finishedMs", MsOrNull(part.tally().finish_time())}};
}

// Ingestion completes a task every few seconds, which must not push out those that need a look.
Result<Json> RecentTasks(Leader& leader, const http::Request& request) {
  TAMP_ASSIGN(const int64_t limit, request.QueryInteger("limit", kRecentTasks));
  if (limit < 0) return Invalid("limit must not be negative");
  std::vector<const TableState*> tables;
  if (const auto name = QueryText(request, "tableName")) {
    TAMP_ASSIGN(tables, leader.tables.Resolve(*name));
  }
  const std::optional<std::string> type = QueryText(request, "taskType");
  std::multimap<std::tuple<bool, bool, Instant>, TaskPart, std::greater<>> order;
  for (const auto& [name, task] : leader.queue.tasks()) {
    TaskPart part(task, tables);
    const Tally& tally = part.tally();
    if (tally.total() == 0 || type.value_or(task.info.type) != task.info.type) continue;
    const std::tuple rank(!tally.settled(), tally.state() == TaskState::kFailed, task.info.created);
    order.emplace(rank, std::move(part));
  }
  Json tasks = Json::array();
  for (const auto& [rank, part] : order) {
    if (std::ssize(tasks) < limit) tasks.push_back(TaskSummary(leader, part));
  }
  return Json{{"total", order.size()}, {"tasks", tasks}};
}

}  // namespace

void AddOverviewRoutes(const Api& api) {
  // It does not wait for the metastore, which may be what is down.
  api.router.Add({"GET", "/overview", "Summarize the cluster, for the console", {}},
                 [&gate = api.gate, url = api.peers.own_url](const http::Request&) -> Result<http::Response> {
                   Json overview;
                   TAMP_TRY(gate.Peek([&](const Leader& leader) { overview = Overview(leader, url); }));
                   return http::JsonResponse(overview);
                 });
  api.Add({"GET",
           "/tasks/recent",
           "List the unfinished, the failed and the newest tasks",
           {param::kTableName, param::kTaskType, IntegerParameter("limit", "At most this many; 50 by default")}},
          RecentTasks);
}

}  // namespace tamp::controller
