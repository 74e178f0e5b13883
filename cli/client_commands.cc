#include "cli/client_commands.h"

#include "cli/output.h"
#include "common/base/json.h"

namespace tamp::cli {

Command ClientCommand(Command command, ClientRun run) {
  command.flags.push_back(ControllerFlag());
  command.flags.push_back({.name = "json", .help = "Print one JSON document, for scripts"});
  command.run = [run](const Arguments& arguments) -> Status {
    TAMP_ASSIGN(const ApiClient api, ApiClient::For(arguments));
    return run(api, arguments);
  };
  return command;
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
  AddLoadCommand(commands);
  AddTaskCommands(commands);
}

}  // namespace tamp::cli
