#pragma once

#include <string>
#include <vector>

#include "cli/command.h"

namespace tamp::cli {

// What a command line asks for: a command to run, or else text to print.
struct Invocation {
  const Command* command = nullptr;
  Arguments arguments;
  std::string text;
};

struct Program {
  std::string version;
  std::vector<Command> commands;
};

// `words` follow the program's name. Every error is the user's, and names the word, variable or key at fault.
Result<Invocation> ParseCommandLine(const Program& program, const std::vector<std::string>& words,
                                    const StringMap& environment);

}  // namespace tamp::cli
