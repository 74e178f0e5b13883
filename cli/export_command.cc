#include "cli/command.h"

namespace tamp::cli {

void AddExportCommand(std::vector<Command>& /*commands*/) {}

}  // namespace tamp::cli
