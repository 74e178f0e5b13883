#include "cli/command.h"

namespace tamp::cli {

void AddClientCommands(std::vector<Command>& /*commands*/) {}

}  // namespace tamp::cli
