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
using View = std::function<Json(const Task&)>;

constexpr Millis kMinionTimeout = std::chrono::seconds(3);
constexpr std::array<std::string_view, 10> kPinotStates{"NOT_STARTED", "IN_PROGRESS", "STOPPING", "STOPPED",
                                                        "COMPLETED",   "FAILING",     "FAILED",   "TIMING_OUT",
                                                        "TIMED_OUT",   "ABORTED"};

// The part of a task that is about these tables, or all of it if none is given.
Task Restricted(const Task& task, const std::vector<const TableState*>& tables) {
  Task part = task;
  if (tables.empty()) return part;
  std::erase_if(part.subtasks, [&](const Subtask* subtask) {
    return std::ranges::count(tables, subtask->table_root, &TableState::root) == 0;
  });
  return part;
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
    const Task part = Restricted(task, tables);
    if (part.subtasks.empty()) continue;
    if (Json value = view(part); !value.is_null()) reply[name] = std::move(value);
  }
  return reply;
}

Result<Json> TaskStates(Leader& leader, const Request& request) {
  return ByTask(leader, request, Lookup(request.params, "table"),
                [](const Task& task) { return Json(StateName(StateOf(task))); });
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
  return ByTask(leader, request, QueryText(request, "table"), [&](const Task& task) {
    return states.empty() || std::ranges::count(states, StateName(StateOf(task))) > 0 ? CountJson(task) : Json();
  });
}

Result<Json> TypeDebug(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const int64_t verbosity, request.QueryInteger("verbosity", 0));
  return ByTask(leader, request, Lookup(request.params, "table"),
                [&](const Task& task) { return DebugJson(task, leader.dispatcher, verbosity > 0); });
}

Result<Json> QueueState(Leader& leader, const Request& request) {
  TAMP_TRY(leader.scheduler.FindPlugin(request.params.at("type")));
  return Json("IN_PROGRESS");
}

Result<Json> TaskTypes(Leader& leader, const Request& /*request*/) {
  std::set<std::string> types;
  for (const TableState* table : leader.tables.Named()) {
    for (const std::string& type : leader.scheduler.TypesOf(*table)) types.insert(type);
  }
  for (const auto& [name, task] : leader.queue.tasks()) types.insert(task.info.type);
  types.erase(leader.term.plugins.upload_type);
  return Json(types);
}

Result<Json> Summary(Leader& leader, const Request& /*request*/) {
  std::map<std::string, std::pair<int64_t, int64_t>> by_type;
  for (const TableState* table : leader.tables.Named()) {
    for (const Subtask* subtask : leader.queue.Unfinished(table->root)) {
      auto& [running, waiting] = by_type[subtask->task.type];
      ++(subtask->state == SubtaskState::kRunning ? running : waiting);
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
Result<Task> RequestedTask(Leader& leader, const Request& request) {
  const std::string& name = request.params.at("task");
  const auto found = leader.queue.tasks().find(name);
  if (found == leader.queue.tasks().end()) return NotFound("task {} does not exist", Quoted(name));
  TAMP_ASSIGN(const auto tables, TableFilter(leader, QueryText(request, "tableName")));
  Task task = Restricted(found->second, tables);
  if (const auto names = SplitCommaList(request.Query("subtaskNames").value_or("")); !names.empty()) {
    std::erase_if(task.subtasks, [&](const Subtask* subtask) { return std::ranges::count(names, subtask->name) == 0; });
  }
  return task;
}

Api::LeaderHandler OfTask(View view) {
  return [view = std::move(view)](Leader& leader, const Request& request) -> Result<Json> {
    TAMP_ASSIGN(const Task task, RequestedTask(leader, request));
    return view(task);
  };
}

Api::LeaderHandler BySubtask(Json (*view)(const Subtask&)) {
  return OfTask([view](const Task& task) {
    Json reply = Json::object();
    for (const Subtask* subtask : task.subtasks) reply[subtask->name] = view(*subtask);
    return reply;
  });
}

Result<Json> TaskDebug(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const int64_t verbosity, request.QueryInteger("verbosity", 0));
  TAMP_ASSIGN(const Task task, RequestedTask(leader, request));
  return DebugJson(task, leader.dispatcher, verbosity > 0);
}

Json TaskConfigs(const Task& task) {
  Json configs = Json::array();
  for (const Subtask* subtask : task.subtasks) configs.push_back(ConfigJson(*subtask));
  return configs;
}

// Nothing but a minion's slots limits how many of a task's subtasks it runs.
Json RuntimeConfig(const Task& task, const Settings& settings) {
  return StringMap{{"ConcurrentTasksPerWorker", std::to_string(INT32_MAX)},
                   {"TaskTimeoutMs", std::to_string(task.info.timeout.count())},
                   {"TaskExpireTimeMs", std::to_string(settings.keep_completed_tasks.count())},
                   {"MinionWorkerGroupTag", task.info.minion_tag}};
}

Result<Json> TaskRuntimeConfig(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const Task task, RequestedTask(leader, request));
  TAMP_ASSIGN(const Settings settings, ReadSettings(leader.term.config));
  return RuntimeConfig(task, settings);
}

Result<Json> AskMinion(const std::string& url) {
  TAMP_ASSIGN(const http::Response response,
              http::Send({.url = url + "/tasks/subtask/progress", .timeout = kMinionTimeout}));
  TAMP_TRY(http::StatusOfResponse(response));
  return ParseJsonObject(response.body);
}

Result<http::Response> Progress(const Gate& gate, const Request& request) {
  Json reply = Json::object();
  std::map<std::string, std::vector<std::string>> running_at;  // By minion URL.
  TAMP_TRY(gate.WithLeader([&](Leader& leader) -> Status {
    TAMP_ASSIGN(const Task task, RequestedTask(leader, request));
    for (const Subtask* subtask : task.subtasks) {
      reply[subtask->name] =
          subtask->unfinished() ? "No minion has reported on it yet" : "It has ended: " + subtask->info;
      const auto minion = leader.dispatcher.minions().find(subtask->minion_session);
      if (subtask->state != SubtaskState::kRunning || minion == leader.dispatcher.minions().end()) continue;
      running_at[http::BaseUrl(minion->second.host, minion->second.port)].push_back(subtask->name);
    }
    return {};
  }));
  for (const auto& [url, names] : running_at) {
    Result<Json> progress = AskMinion(url);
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

  api.Add("GET", "/tasks/task/{task}/state", OfTask([](const Task& task) { return Json(StateName(StateOf(task))); }));
  api.Add("GET", "/tasks/task/{task}/debug", TaskDebug);
  api.Add("GET", "/tasks/task/{task}/config", OfTask(TaskConfigs));
  api.Add("GET", "/tasks/task/{task}/runtime/config", TaskRuntimeConfig);
  api.Add("GET", "/tasks/subtask/{task}/state",
          BySubtask([](const Subtask& subtask) { return StateJson(subtask.state); }));
  api.Add("GET", "/tasks/subtask/{task}/config", BySubtask(ConfigJson));
  api.router.Add("GET", "/tasks/subtask/{task}/progress",
                 [&gate = api.gate](const Request& request) { return Progress(gate, request); });
}

}  // namespace tamp::controller
