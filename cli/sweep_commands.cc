#include "cli/client_commands.h"

namespace tamp::cli {

void AddSweepCommands(std::vector<Command>& /*commands*/) {}

}  // namespace tamp::cli
