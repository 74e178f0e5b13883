#pragma once

#include <chrono>
#include <functional>
#include <string_view>
#include <vector>

#include "cli/api_client.h"
#include "cli/command.h"

namespace tamp::cli {

using ClientRun = std::function<Status(const ApiClient& api, const Arguments& arguments)>;

// Gives `command` the flags --controller and --json, and has it call `run`.
Command ClientCommand(Command command, ClientRun run);

// A client command whose one operand is TABLE.
Command OnOneTable(std::string name, std::string summary, ClientRun run, std::vector<Flag> flags = {});

// Schedules one task type for one table and waits, first for any such task that keeps another from being made.
Status RunFreshTask(const ApiClient& api, const std::string& task_type, const std::string& table);

// When --timeout will have passed; never, without that flag.
Result<std::chrono::steady_clock::time_point> ReadDeadline(const Arguments& arguments);

// Where the controller's refusal advises a parameter, names the flag that sets it.
Status WithFlagFor(std::string_view parameter, std::string_view flag, const Status& refusal);

// Prints `json` under --json, and `text` otherwise.
void Show(const Arguments& arguments, const Json& json, std::string_view text);

void AddTableCommands(std::vector<Command>& commands);
void AddApplyCommand(std::vector<Command>& commands);
void AddVersionCommands(std::vector<Command>& commands);
void AddSweepCommands(std::vector<Command>& commands);
void AddUndeleteCommand(std::vector<Command>& commands);
void AddRecoveryCommands(std::vector<Command>& commands);
void AddLoadCommand(std::vector<Command>& commands);
void AddTaskCommands(std::vector<Command>& commands);
void AddControlCommands(std::vector<Command>& commands);
void AddKeysCommand(std::vector<Command>& commands);
void AddStreamCommands(std::vector<Command>& commands);
void AddHealthCommand(std::vector<Command>& commands);

}  // namespace tamp::cli
