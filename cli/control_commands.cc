#include "cli/client_commands.h"
#include "cli/output.h"
#include "cli/reports.h"
#include "common/base/json.h"
#include "common/http/url.h"

// Commands that take work or minions out of service, and put them back.
namespace tamp::cli {
namespace {

Status ShowStatusReply(const Arguments& arguments, const Result<Json>& reply) {
  TAMP_TRY(reply.status());
  Show(arguments, *reply, Printable(TextField(*reply, "status")) + "\n");
  return {};
}

// A command that sends one request, with its operand between `before` and `after`.
Command OneRequest(const char* name, const char* operand, const char* summary, const char* method, const char* before,
                   const char* after) {
  return ClientCommand({.name = name, .summary = summary, .operands = operand, .min_operands = 1, .max_operands = 1},
                       [=](const ApiClient& api, const Arguments& arguments) {
                         return ShowStatusReply(
                             arguments,
                             api.Send(before + PercentEncode(arguments.operands[0]) + after, {.method = method}));
                       });
}

Result<std::string> TableParameter(const ApiClient& api, const Arguments& arguments) {
  const std::optional<std::string> name = arguments.Find("table");
  if (!name) return std::string();
  TAMP_ASSIGN(const std::string table, api.ResolveTable(*name));
  return PercentEncode(table);
}

Status ShowParked(const ApiClient& api, const Arguments& arguments) {
  TAMP_ASSIGN(const std::string table, TableParameter(api, arguments));
  TAMP_ASSIGN(const Json parked, api.Get("/tasks/parked?tableName=" + table));
  Rows rows;
  for (const Json& subtask : parked) {
    const int64_t memory = NumberField(subtask, "memoryBytes");
    rows.push_back({TextField(subtask, "taskId"), TextField(Field(subtask, "taskConfig"), "tableName"),
                    std::to_string(NumberField(subtask, "attempts")), memory > 0 ? FormatSize(memory) : "",
                    TextField(subtask, "info")});
  }
  Show(arguments, parked,
       rows.empty() ? "Nothing is parked.\n"
                    : FormatTable({{"SUBTASK"}, {"TABLE"}, {"ATTEMPTS", true}, {"MEMORY", true}, {"CAUSE"}}, rows));
  return {};
}

Status ReleaseParked(const ApiClient& api, const Arguments& arguments) {
  TAMP_ASSIGN(const std::string table, TableParameter(api, arguments));
  const std::string name = arguments.operands.empty() ? "" : PercentEncode(arguments.operands[0]);
  return ShowStatusReply(arguments, api.Post(fmt::format("/tasks/retry?tableName={}&taskName={}", table, name)));
}

Status ShowMinions(const ApiClient& api, const Arguments& arguments) {
  TAMP_ASSIGN(const Json reply, api.Get("/minions/status"));
  Rows rows;
  for (const Json& minion : Field(reply, "minionStatus")) {
    rows.push_back({TextField(minion, "instanceId"), TextField(minion, "status"),
                    std::to_string(NumberField(minion, "runningTaskCount"))});
  }
  Show(arguments, reply,
       rows.empty() ? "There are no minions.\n" : FormatTable({{"MINION"}, {"STATUS"}, {"RUNNING", true}}, rows));
  return {};
}

}  // namespace

void AddControlCommands(std::vector<Command>& commands) {
  const Flag table{.name = "table", .value_name = "TABLE", .help = "Only this table"};
  commands.push_back(ClientCommand(
      {.name = "task parked", .summary = "List the subtasks that failed for good, and why", .flags = {table}},
      ShowParked));
  commands.push_back(
      ClientCommand({.name = "task retry",
                     .summary = "Release parked subtasks, and lift quarantines. NAME is a task's or a subtask's.",
                     .operands = "[NAME]",
                     .max_operands = 1,
                     .flags = {table}},
                    ReleaseParked));
  commands.push_back(OneRequest("task cancel", "TASK", "End a task's waiting, running and parked subtasks", "POST",
                                "/tasks/task/", "/cancel"));
  commands.push_back(
      OneRequest("task stop", "TYPE", "Interrupt and hold every task of a type", "PUT", "/tasks/", "/stop"));
  commands.push_back(
      OneRequest("task resume", "TYPE", "Let a stopped task type run again", "PUT", "/tasks/", "/resume"));
  commands.push_back(OneRequest("table pause-tasks", "TABLE", "Hold a table's tasks, but for its ingestion", "POST",
                                "/tables/", "/pauseTasks"));
  commands.push_back(
      OneRequest("table resume-tasks", "TABLE", "Let a table's tasks run again", "POST", "/tables/", "/resumeTasks"));
  commands.push_back(ClientCommand({.name = "fleet list", .summary = "List the minions"}, ShowMinions));
  commands.push_back(
      OneRequest("fleet drain", "MINION", "Give a minion no more work", "PUT", "/instances/", "/state?state=drain"));
  commands.push_back(OneRequest("fleet enable", "MINION", "Give a drained minion work again", "PUT", "/instances/",
                                "/state?state=enable"));
}

}  // namespace tamp::cli
