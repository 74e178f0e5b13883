#include "cli/client_commands.h"

namespace tamp::cli {

void AddRecoveryCommands(std::vector<Command>& /*commands*/) {}

}  // namespace tamp::cli
