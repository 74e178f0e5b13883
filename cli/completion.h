#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command.h"

namespace tamp::cli {

// The scripts in packaging/completion run `tamp __complete WORD...`.
inline constexpr std::string_view kCompleteWord = "__complete";

// What the last of `words`, which may be empty, could become: a line each, with a tab before its description.
// Nothing where a value or an operand is due, so that the shell offers files.
std::string Completions(const std::vector<Command>& commands, std::span<const std::string> words);

}  // namespace tamp::cli
