#include "cli/client_commands.h"

#include <algorithm>

#include "cli/output.h"
#include "common/base/json.h"

namespace tamp::cli {

Command ClientCommand(Command command, ClientRun run) {
  command.flags = WithControllerFlags(std::move(command.flags));
  command.flags.push_back({.name = "json", .help = "Print one JSON document, for scripts"});
  command.run = [run = std::move(run)](const Arguments& arguments) -> Status {
    TAMP_ASSIGN(const ApiClient api, ApiClient::For(arguments));
    return run(api, arguments);
  };
  return command;
}

Command OnOneTable(std::string name, std::string summary, ClientRun run, std::vector<Flag> flags) {
  return ClientCommand({.name = std::move(name),
                        .summary = std::move(summary),
                        .operands = "TABLE",
                        .min_operands = 1,
                        .max_operands = 1,
                        .flags = std::move(flags)},
                       std::move(run));
}

Result<std::chrono::steady_clock::time_point> ReadDeadline(const Arguments& arguments) {
  using Clock = std::chrono::steady_clock;
  if (!arguments.Find("timeout")) return Clock::time_point::max();
  TAMP_ASSIGN(const Millis timeout, arguments.Period("timeout"));
  if (timeout <= Millis(0)) return Invalid("{} must be longer than 0s", arguments.Describe("timeout"));
  return Clock::now() + std::min<Millis>(timeout, std::chrono::years(100));
}

Status WithFlagFor(std::string_view parameter, std::string_view flag, const Status& refusal) {
  std::string message = refusal.message();
  const size_t advice = message.rfind(parameter);
  if (advice == std::string::npos) return refusal;
  return {refusal.code(), message.replace(advice, parameter.size(), flag)};
}

void Show(const Arguments& arguments, const Json& json, std::string_view text) {
  if (arguments.Switch("json")) {
    Print(DumpJson(json, 2) + "\n");
  } else {
    Print(text);
  }
}

void AddClientCommands(std::vector<Command>& commands) {
  AddTableCommands(commands);
  AddApplyCommand(commands);
  AddVersionCommands(commands);
  AddSweepCommands(commands);
  AddUndeleteCommand(commands);
  AddRecoveryCommands(commands);
  AddLoadCommand(commands);
  AddTaskCommands(commands);
  AddControlCommands(commands);
  AddKeysCommand(commands);
  AddStreamCommands(commands);
  AddHealthCommand(commands);
}

}  // namespace tamp::cli
