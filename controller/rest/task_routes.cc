#include <algorithm>
#include <array>
#include <future>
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
constexpr const char* kOnlyTenant = "DefaultTenant";
constexpr size_t kMinionsAskedAtOnce = 16;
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

Result<Json> Summary(Leader& leader, const Request& request) {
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
  if (QueryText(request, "tenant").value_or(kOnlyTenant) != kOnlyTenant) by_type.clear();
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
    tenants.push_back(
        {{"tenant", kOnlyTenant}, {"runningTasks", running}, {"waitingTasks", waiting}, {"taskTypeBreakdown", types}});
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
  TAMP_ASSIGN(const http::Response response, peers.SendFor(request, {.url = url, .timeout = kMinionTimeout}));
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
    Result<Json> progress = AskMinion(peers, request, url + "/tasks/subtask/progress");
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

// The URLs of those that `minionWorkerIds` chooses, by name.
Result<StringMap> ChosenMinions(const Leader& leader, const Peers& peers, const Request& request) {
  const std::vector<std::string> wanted = SplitCommaList(request.Query("minionWorkerIds").value_or(""));
  StringMap urls;
  for (const auto& [session, minion] : leader.fleet.minions()) {
    if (wanted.empty() || std::ranges::count(wanted, minion.name) > 0)
      urls[minion.name] = http::BaseUrl(minion.host, minion.port, peers.tls);
  }
  for (const std::string& name : wanted) {
    if (!urls.contains(name)) return NotFound("instance {} does not exist", Quoted(name));
  }
  return urls;
}

Result<http::Response> WorkersProgress(const Gate& gate, const Peers& peers, const Request& request) {
  constexpr std::array<std::string_view, 5> kStates{"UNKNOWN", "IN_PROGRESS", "SUCCEEDED", "CANCELLED", "ERROR"};
  const std::string state = ToUpper(QueryText(request, "subTaskState").value_or("IN_PROGRESS"));
  if (std::ranges::count(kStates, state) == 0) {
    return Invalid("subTaskState: {} is not UNKNOWN, IN_PROGRESS, SUCCEEDED, CANCELLED or ERROR", Quoted(state));
  }
  StringMap urls;
  TAMP_TRY(gate.WithLeader([&](Leader& leader) -> Status {
    TAMP_ASSIGN(urls, ChosenMinions(leader, peers, request));
    return {};
  }));
  Json reply = Json::object();
  // Side by side, so that silent minions do not add up their time-outs.
  for (auto minion = urls.begin(); minion != urls.end();) {
    std::map<std::string, std::future<Result<Json>>> answers;
    for (; minion != urls.end() && answers.size() < kMinionsAskedAtOnce; ++minion) {
      const std::string url = fmt::format("{}/tasks/subtask/state/progress?subTaskState={}", minion->second, state);
      answers[minion->first] = std::async(std::launch::async, [&, url] { return AskMinion(peers, request, url); });
    }
    for (auto& [name, answer] : answers) {
      Result<Json> progress = answer.get();
      reply[name] = progress.ok() ? std::move(*progress) : Json("It does not answer: " + progress.status().message());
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
  constexpr auto kTenant = TextParameter("tenant", "Only this tenant. All work counts as DefaultTenant's");
  constexpr auto kStates = TextParameter("state", "Only tasks in these states, separated by commas");
  constexpr auto kOnlyTable = TextParameter("table", "Only this table");
  constexpr auto kVerbosity = IntegerParameter("verbosity", "From 1, completed subtasks are listed too");
  constexpr auto kLimit = IntegerParameter("limit", "At most this many subtasks of a task; 200 by default");
  constexpr auto kNames = TextParameter("subtaskNames", "Only these subtasks, separated by commas");
  constexpr auto kSubtaskState = TextParameter("subTaskState", "Only subtasks in this state, such as IN_PROGRESS");
  constexpr auto kMinions = TextParameter("minionWorkerIds", "Only these minions, separated by commas");
  api.Add({"GET", "/tasks/tasktypes", "List the task types in use", {}}, TaskTypes);
  api.Add({"GET", "/tasks/summary", "Count the running and waiting subtasks", {kTenant}}, Summary);
  api.Add({"GET", "/tasks/{type}/state", "Say whether a task type is stopped", {param::kQueue}}, QueueState);
  api.Add({"GET", "/tasks/{type}/tasks", "List a type's tasks", {param::kQueue}}, TaskNames);
  api.Add({"GET", "/tasks/{type}/tasks/count", "Count a type's tasks", {param::kQueue}}, TaskTotal);
  api.Add({"GET", "/tasks/{type}/taskstates", "Get the state of each task of a type", {param::kQueue}}, TaskStates);
  api.Add({"GET",
           "/tasks/{type}/{table}/state",
           "Get the state of each task of a type on a table",
           {param::kQueue, param::kTable}},
          TaskStates);
  api.Add(
      {"GET", "/tasks/{type}/taskcounts", "Count each task's subtasks by state", {param::kQueue, kStates, kOnlyTable}},
      TaskCounts);
  api.Add({"GET", "/tasks/{type}/debug", "Describe each task of a type", {param::kQueue, kVerbosity, kLimit}},
          TypeDebug);
  api.Add({"GET",
           "/tasks/{type}/{table}/debug",
           "Describe each task of a type on a table",
           {param::kQueue, param::kTable, kVerbosity, kLimit}},
          TypeDebug);

  api.Add({"GET", "/tasks/task/{task}/state", "Get a task's state", {param::kTask, param::kTableName}}, OneTaskState);
  api.Add({"GET",
           "/tasks/task/{task}/debug",
           "Describe a task and its subtasks",
           {param::kTask, param::kTableName, kNames, kVerbosity, kLimit}},
          TaskDebug);
  api.Add({"GET",
           "/tasks/task/{task}/config",
           "List the configs of a task's subtasks",
           {param::kTask, param::kTableName, kNames}},
          OfTask(TaskConfigs));
  api.Add({"GET", "/tasks/task/{task}/runtime/config", "Get a task's time-out and minion tag", {param::kTask}},
          TaskRuntimeConfig);
  api.Add({"GET",
           "/tasks/subtask/{task}/state",
           "Get the state of each subtask",
           {param::kTask, param::kTableName, kNames}},
          BySubtask([](const Subtask& subtask) { return StateJson(subtask.state); }));
  api.Add({"GET",
           "/tasks/subtask/{task}/config",
           "Get the config of each subtask",
           {param::kTask, param::kTableName, kNames}},
          BySubtask(ConfigJson));
  api.router.Add(
      {"GET",
       "/tasks/subtask/{task}/progress",
       "Get the progress of each subtask from its minion",
       {param::kTask, param::kTableName, kNames}},
      [&gate = api.gate, peers = api.peers](const Request& request) { return Progress(gate, peers, request); });
  api.router.Add(
      {"GET", "/tasks/subtask/workers/progress", "Ask each minion what it is running", {kSubtaskState, kMinions}},
      [&gate = api.gate, peers = api.peers](const Request& request) { return WorkersProgress(gate, peers, request); });
}

}  // namespace tamp::controller
