#include <algorithm>
#include <array>
#include <set>

#include "common/base/json.h"
#include "common/http/client.h"
#include "common/http/url.h"
#include "controller/leader.h"
#include "controller/rest/api.h"
#include "controller/rest/task_views.h"

namespace tamp::controller {
namespace {

using http::Request;
using View = std::function<Json(const TaskPart&)>;

constexpr int64_t kListedSubtasks = 200;
constexpr Millis kMinionTimeout = std::chrono::seconds(3);
constexpr std::array<std::string_view, 10> kPinotStates{"NOT_STARTED", "IN_PROGRESS", "STOPPING", "STOPPED",
                                                        "COMPLETED",   "FAILING",     "FAILED",   "TIMING_OUT",
                                                        "TIMED_OUT",   "ABORTED"};

Result<DebugOptions> ReadDebugOptions(const Request& request) {
  TAMP_ASSIGN(const int64_t verbosity, request.QueryInteger("verbosity", 0));
  TAMP_ASSIGN(const int64_t limit, request.QueryInteger("limit", kListedSubtasks));
  if (limit < 0) return Invalid("limit must not be negative");
  return DebugOptions{verbosity > 0, limit};
}

Result<std::vector<const TableState*>> TableFilter(Leader& leader, const std::optional<std::string>& name) {
  return name ? leader.tables.Resolve(*name) : std::vector<const TableState*>();
}

// {task: view(task)} for the route's {type}. A view that gives null leaves its task out.
Result<Json> ByTask(Leader& leader, const Request& request, const std::optional<std::string>& table, const View& view) {
  const std::string& type = request.params.at("type");
  TAMP_TRY(leader.scheduler.FindPlugin(type));
  TAMP_ASSIGN(const auto tables, TableFilter(leader, table));
  Json reply = Json::object();
  for (const auto& [name, task] : leader.queue.tasks()) {
    if (task.info.type != type) continue;
    const TaskPart part(task, tables);
    if (part.tally().total() == 0) continue;
    if (Json value = view(part); !value.is_null()) reply[name] = std::move(value);
  }
  return reply;
}

Result<Json> TaskStates(Leader& leader, const Request& request) {
  return ByTask(leader, request, Lookup(request.params, "table"),
                [&](const TaskPart& task) { return Json(StateName(task, leader.controls)); });
}

Result<Json> TaskNames(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const Json states, TaskStates(leader, request));
  Json names = Json::array();
  for (const auto& entry : states.items()) names.push_back(entry.key());
  return names;
}

Result<Json> TaskTotal(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const Json states, TaskStates(leader, request));
  return Json(states.size());
}

Result<Json> TaskCounts(Leader& leader, const Request& request) {
  const std::vector<std::string> states = SplitCommaList(ToUpper(request.Query("state").value_or("")));
  for (const std::string& state : states) {
    if (std::ranges::count(kPinotStates, state) == 0) return Invalid("state: {} is not a task state", Quoted(state));
  }
  return ByTask(leader, request, QueryText(request, "table"), [&](const TaskPart& task) {
    return states.empty() || std::ranges::count(states, StateName(task, leader.controls)) > 0 ? CountJson(task.tally())
                                                                                              : Json();
  });
}

Result<Json> TypeDebug(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const DebugOptions options, ReadDebugOptions(request));
  return ByTask(leader, request, Lookup(request.params, "table"),
                [&](const TaskPart& task) { return DebugJson(task, leader, options); });
}

Result<Json> QueueState(Leader& leader, const Request& request) {
  TAMP_TRY(leader.scheduler.FindPlugin(request.params.at("type")));
  return Json(leader.controls.IsStopped(request.params.at("type")) ? "STOPPED" : "IN_PROGRESS");
}

Result<Json> TaskTypes(Leader& leader, const Request& /*request*/) {
  std::set<std::string> types;
  for (const TableState* table : leader.tables.Named()) {
    for (const std::string& type : leader.scheduler.TypesOf(*table)) types.insert(type);
  }
  for (const auto& [type, count] : leader.queue.tasks_by_type()) types.insert(type);
  types.erase(leader.term.plugins.upload_type);
  return Json(types);
}

Result<Json> Summary(Leader& leader, const Request& /*request*/) {
  std::map<std::string, std::pair<int64_t, int64_t>> by_type;
  for (const TableState* table : leader.tables.Named()) {
    for (const auto& [type, backlog] : leader.queue.WorkOf(table->root).by_type) {
      if (backlog.running == 0 && backlog.waiting.empty()) continue;
      auto& [running, waiting] = by_type[type];
      running += backlog.running;
      waiting += std::ssize(backlog.waiting);
    }
  }
  by_type.erase(leader.term.plugins.upload_type);
  int64_t running = 0;
  int64_t waiting = 0;
  Json types = Json::array();
  for (const auto& [type, counts] : by_type) {
    running += counts.first;
    waiting += counts.second;
    types.push_back({{"taskType", type}, {"runningCount", counts.first}, {"waitingCount", counts.second}});
  }
  Json tenants = Json::array();
  if (!by_type.empty()) {
    tenants.push_back({{"tenant", "DefaultTenant"},
                       {"runningTasks", running},
                       {"waitingTasks", waiting},
                       {"taskTypeBreakdown", types}});
  }
  return Json{{"totalRunningTasks", running}, {"totalWaitingTasks", waiting}, {"taskBreakdown", tenants}};
}

// The route's {task}, less the subtasks that `tableName` or `subtaskNames` leave out.
Result<TaskPart> RequestedPart(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const Task* task, RequestedTask(leader, request));
  TAMP_ASSIGN(const auto tables, TableFilter(leader, QueryText(request, "tableName")));
  return TaskPart(*task, tables, SplitCommaList(request.Query("subtaskNames").value_or("")));
}

Result<Json> OneTaskState(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const TaskPart task, RequestedPart(leader, request));
  return Json(StateName(task, leader.controls));
}

Api::LeaderHandler OfTask(View view) {
  return [view = std::move(view)](Leader& leader, const Request& request) -> Result<Json> {
    TAMP_ASSIGN(const TaskPart task, RequestedPart(leader, request));
    return view(task);
  };
}

Api::LeaderHandler BySubtask(Json (*view)(const Subtask&)) {
  return OfTask([view](const TaskPart& task) {
    Json reply = Json::object();
    for (const Subtask* subtask : task.Subtasks()) reply[subtask->name] = view(*subtask);
    return reply;
  });
}

Result<Json> TaskDebug(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const DebugOptions options, ReadDebugOptions(request));
  TAMP_ASSIGN(const TaskPart task, RequestedPart(leader, request));
  return DebugJson(task, leader, options);
}

Json TaskConfigs(const TaskPart& task) {
  Json configs = Json::array();
  for (const Subtask* subtask : task.Subtasks()) configs.push_back(ConfigJson(*subtask));
  return configs;
}

Json RuntimeConfig(const TaskPart& task, const Settings& settings) {
  const int64_t per_minion = task.info().max_per_minion;
  return StringMap{{"ConcurrentTasksPerWorker", std::to_string(per_minion > 0 ? per_minion : INT32_MAX)},
                   {"TaskTimeoutMs", std::to_string(task.info().timeout.count())},
                   {"TaskExpireTimeMs", std::to_string(settings.keep_completed_tasks.count())},
                   {"MinionWorkerGroupTag", task.info().minion_tag}};
}

Result<Json> TaskRuntimeConfig(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const TaskPart task, RequestedPart(leader, request));
  TAMP_ASSIGN(const Settings settings, ReadSettings(leader.term.config));
  return RuntimeConfig(task, settings);
}

Result<Json> AskMinion(const Peers& peers, const Request& request, const std::string& url) {
  TAMP_ASSIGN(const http::Response response,
              peers.SendFor(request, {.url = url + "/tasks/subtask/progress", .timeout = kMinionTimeout}));
  TAMP_TRY(http::StatusOfResponse(response));
  return ParseJsonObject(response.body);
}

Result<http::Response> Progress(const Gate& gate, const Peers& peers, const Request& request) {
  Json reply = Json::object();
  std::map<std::string, std::vector<std::string>> running_at;  // By minion URL.
  TAMP_TRY(gate.WithLeader([&](Leader& leader) -> Status {
    TAMP_ASSIGN(const TaskPart task, RequestedPart(leader, request));
    for (const Subtask* subtask : task.Subtasks()) {
      reply[subtask->name] =
          subtask->unfinished() ? "No minion has reported on it yet" : "It has ended: " + subtask->info;
      const auto minion = leader.fleet.minions().find(subtask->minion_session);
      if (subtask->state != SubtaskState::kRunning || minion == leader.fleet.minions().end()) continue;
      running_at[http::BaseUrl(minion->second.host, minion->second.port, peers.tls)].push_back(subtask->name);
    }
    return {};
  }));
  for (const auto& [url, names] : running_at) {
    Result<Json> progress = AskMinion(peers, request, url);
    for (const std::string& name : names) {
      if (!progress.ok()) {
        reply[name] = "Its minion does not answer: " + progress.status().message();
      } else if (progress->contains(name)) {
        reply[name] = std::move((*progress)[name]);
      }
    }
  }
  return http::JsonResponse(reply);
}

}  // namespace

Result<const Task*> RequestedTask(Leader& leader, const Request& request) {
  const std::string& name = request.params.at("task");
  const auto found = leader.queue.tasks().find(name);
  if (found == leader.queue.tasks().end()) return NotFound("task {} does not exist", Quoted(name));
  return &found->second;
}

void AddTaskRoutes(const Api& api) {
  api.Add("GET", "/tasks/tasktypes", TaskTypes);
  api.Add("GET", "/tasks/summary", Summary);
  api.Add("GET", "/tasks/{type}/state", QueueState);
  api.Add("GET", "/tasks/{type}/tasks", TaskNames);
  api.Add("GET", "/tasks/{type}/tasks/count", TaskTotal);
  api.Add("GET", "/tasks/{type}/taskstates", TaskStates);
  api.Add("GET", "/tasks/{type}/{table}/state", TaskStates);
  api.Add("GET", "/tasks/{type}/taskcounts", TaskCounts);
  api.Add("GET", "/tasks/{type}/debug", TypeDebug);
  api.Add("GET", "/tasks/{type}/{table}/debug", TypeDebug);

  api.Add("GET", "/tasks/task/{task}/state", OneTaskState);
  api.Add("GET", "/tasks/task/{task}/debug", TaskDebug);
  api.Add("GET", "/tasks/task/{task}/config", OfTask(TaskConfigs));
  api.Add("GET", "/tasks/task/{task}/runtime/config", TaskRuntimeConfig);
  api.Add("GET", "/tasks/subtask/{task}/state",
          BySubtask([](const Subtask& subtask) { return StateJson(subtask.state); }));
  api.Add("GET", "/tasks/subtask/{task}/config", BySubtask(ConfigJson));
  api.router.Add(
      "GET", "/tasks/subtask/{task}/progress",
      [&gate = api.gate, peers = api.peers](const Request& request) { return Progress(gate, peers, request); });
}

}  // namespace tamp::controller
