#include "common/base/json.h"
#include "controller/leader.h"
#include "controller/rest/api.h"
#include "controller/rest/task_views.h"

// What operators do to tasks.
namespace tamp::controller {
namespace {

using http::Request;

Api::LeaderHandler OnQueue(const char* done, void (*act)(Leader&, const std::string& type)) {
  return [=](Leader& leader, const Request& request) -> Result<Json> {
    const std::string& type = request.params.at("type");
    TAMP_TRY(leader.scheduler.FindPlugin(type));
    act(leader, type);
    return StatusReply(fmt::format("{} for task type: {}", done, type));
  };
}

Result<const Task*> TaskToEnd(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const Task* task, RequestedTask(leader, request));
  if (task->info.type == leader.term.plugins.upload_type && !task->tally.settled()) {
    return Conflict("{} is an upload, and its sender is waiting for it", Quoted(request.params.at("task")));
  }
  return task;
}

Result<Json> CancelTask(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const Task* task, TaskToEnd(leader, request));
  const int64_t cancelled = leader.task_admin.Cancel(*task);
  Json reply = StatusReply(fmt::format("Cancelled {} subtask(s) of {}", cancelled, request.params.at("task")));
  reply["cancelled"] = cancelled;
  return reply;
}

Result<Json> DeleteTask(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const Task* task, TaskToEnd(leader, request));
  leader.task_admin.Delete(*task);
  return StatusReply("Deleted task: " + request.params.at("task"));
}

Result<std::vector<const TableState*>> ChosenOrAllTables(Leader& leader, const Request& request) {
  const std::optional<std::string> name = QueryText(request, "tableName");
  return name ? leader.tables.Resolve(*name) : leader.tables.Named();
}

Result<Json> ListParked(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const auto tables, ChosenOrAllTables(leader, request));
  Json parked = Json::array();
  for (const TableState* table : tables) {
    for (const Subtask* subtask : leader.queue.Parked(table->root))
      parked.push_back(SubtaskJson(*subtask, leader.dispatcher));
  }
  return parked;
}

Result<Json> RetryParked(Leader& leader, const Request& request) {
  TAMP_TRY(RefuseOtherParameters(request, {"tableName", "taskName"}));
  TAMP_ASSIGN(const auto tables, ChosenOrAllTables(leader, request));
  const std::string name = QueryText(request, "taskName").value_or("");
  std::vector<std::string> released;
  std::vector<std::string> lifted;
  for (const TableState* table : tables) {
    const bool was_quarantined = leader.controls.OfTable(table->root).quarantined;
    std::ranges::move(leader.task_admin.Retry(*table, name), std::back_inserter(released));
    if (was_quarantined && !leader.controls.OfTable(table->root).quarantined) lifted.push_back(table->name());
  }
  if (!name.empty() && released.empty()) return NotFound("nothing is parked under the name {}", Quoted(name));
  Json reply = StatusReply(fmt::format("Released {} subtask(s)", released.size()) +
                           (lifted.empty() ? "" : ", and lifted the quarantine of " + Join(lifted, ", ")));
  reply["released"] = released;
  reply["quarantineLifted"] = lifted;
  return reply;
}

Result<Json> TableTaskStatus(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const auto tables, RequestedTables(leader, request));
  Json reply = Json::object();
  for (const TableState* table : tables) {
    const TableControls& controls = leader.controls.OfTable(table->root);
    const TableWork& work = leader.queue.WorkOf(table->root);
    reply[table->name()] = {{"paused", controls.paused},
                            {"quarantined", controls.quarantined},
                            {"unfinishedSubtasks", work.unfinished.size()},
                            {"parkedSubtasks", work.parked.size()}};
  }
  return reply;
}

Api::LeaderHandler SetTasksPaused(bool paused) {
  return [paused](Leader& leader, const Request& request) -> Result<Json> {
    TAMP_ASSIGN(const auto tables, RequestedTables(leader, request));
    for (const TableState* table : tables) leader.controls.SetPaused(*table, paused);
    return StatusReply(fmt::format("{} the tasks of {}", paused ? "Paused" : "Resumed", request.params.at("name")));
  };
}

}  // namespace

void AddControlRoutes(const Api& api) {
  using Type = const std::string&;
  api.Add({"PUT", "/tasks/{type}/stop", "Interrupt and hold every task of a type", {param::kQueue}},
          OnQueue("Stopped the queue", [](Leader& leader, Type type) { leader.task_admin.Stop(type); }));
  api.Add({"PUT", "/tasks/{type}/resume", "Let a stopped task type run again", {param::kQueue}},
          OnQueue("Resumed the queue", [](Leader& leader, Type type) { leader.controls.SetStopped(type, false); }));
  api.Add({"PUT", "/tasks/{type}/cleanup", "Forget a type's finished tasks", {param::kQueue}},
          OnQueue("Cleaned up finished tasks", [](Leader& leader, Type type) { leader.task_admin.CleanUp(type); }));
  api.Add({"DELETE", "/tasks/{type}", "Cancel and forget every task of a type", {param::kQueue}},
          OnQueue("Deleted the queue", [](Leader& leader, Type type) { leader.task_admin.DeleteQueue(type); }));
  api.Add({"DELETE", "/tasks/task/{task}", "Cancel and forget a task", {param::kTask}}, DeleteTask);
  api.Add({"POST", "/tasks/task/{task}/cancel", "End a task's waiting, running and parked subtasks", {param::kTask}},
          CancelTask);
  api.Add({"GET", "/tasks/parked", "List the parked subtasks", {param::kTableName}}, ListParked);
  api.Add({"POST",
           "/tasks/retry",
           "Release parked subtasks, and lift quarantines",
           {param::kTableName, TextParameter("taskName", "Only this task or subtask")}},
          RetryParked);
  api.Add({"GET",
           "/tables/{name}/taskStatus",
           "Say whether a table's tasks are paused or quarantined",
           {param::kName, param::kType}},
          TableTaskStatus);
  api.Add({"POST", "/tables/{name}/pauseTasks", "Hold a table's tasks", {param::kName, param::kType}},
          SetTasksPaused(true));
  api.Add({"POST", "/tables/{name}/resumeTasks", "Let a table's tasks run again", {param::kName, param::kType}},
          SetTasksPaused(false));
  api.router.Refuse({"DELETE",
                     "/tasks/lock/forceRelease",
                     "There is no lock to release: the leader alone plans tasks, one table at a time",
                     {TextParameter("tableNameWithType", "The table")}});
}

}  // namespace tamp::controller
