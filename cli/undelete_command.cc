#include "cli/client_commands.h"

namespace tamp::cli {

void AddUndeleteCommand(std::vector<Command>& /*commands*/) {}

}  // namespace tamp::cli
