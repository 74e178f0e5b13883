#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/command.h"

namespace tamp::cli {

// A command's own flags, then those that every command has.
std::vector<Flag> AllFlags(const Command& command);

// TAMP_DATA_DIR for --data-dir.
std::string VariableOf(const Flag& flag);

// The first sentence of its summary.
std::string Brief(const Command& command);

// Lists every command, or those whose first word is `group`.
std::string Overview(const std::vector<Command>& commands, std::string_view group = {});

std::string Help(const Command& command);

}  // namespace tamp::cli
