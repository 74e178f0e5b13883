#include "cli/command.h"

namespace tamp::cli {

void AddCompactCommand(std::vector<Command>& /*commands*/) {}

}  // namespace tamp::cli
