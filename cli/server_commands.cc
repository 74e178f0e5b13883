#include "cli/command.h"

namespace tamp::cli {

void AddServerCommands(std::vector<Command>& /*commands*/) {}

}  // namespace tamp::cli
