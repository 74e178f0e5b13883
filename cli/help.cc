#include "cli/help.h"

#include <algorithm>

namespace tamp::cli {
namespace {

constexpr size_t kPageWidth = 100;

using Definitions = std::vector<std::pair<std::string, std::string>>;

// Fills lines that start at column `indent`; the first of them has been started already.
std::string Wrap(std::string_view text, size_t indent) {
  std::string wrapped;
  size_t column = indent;
  for (const std::string& word : Split(text, ' ')) {
    if (column > indent) {
      const bool fits = column + 1 + word.size() <= kPageWidth;
      wrapped += fits ? " " : "\n" + std::string(indent, ' ');
      column = fits ? column + 1 : indent;
    }
    wrapped += word;
    column += word.size();
  }
  return wrapped;
}

std::string List(const Definitions& definitions) {
  size_t width = 0;
  for (const auto& [term, meaning] : definitions) width = std::max(width, term.size());
  std::string text;
  for (const auto& [term, meaning] : definitions) {
    text += fmt::format("  {:<{}}  {}\n", term, width, Wrap(meaning, width + 4));
  }
  return text;
}

std::string Spelling(const Flag& flag) {
  return flag.value_name.empty() ? "--" + flag.name : fmt::format("--{} {}", flag.name, flag.value_name);
}

std::string Meaning(const Flag& flag) {
  if (flag.required) return flag.help + " (required)";
  if (flag.fallback && !flag.fallback->empty()) return fmt::format("{} (default: {})", flag.help, *flag.fallback);
  return flag.help;
}

}  // namespace

std::vector<Flag> AllFlags(const Command& command) {
  std::vector<Flag> flags = command.flags;
  const std::vector<Flag> shared = {
      {.name = "config", .value_name = "FILE", .help = "Read flags from key = value lines or a JSON object"},
      {.name = "log-level", .value_name = "LEVEL", .help = "debug, info, warning or error", .fallback = "info"},
      {.name = "log-format", .value_name = "FORMAT", .help = "text or json", .fallback = "text"},
  };
  for (const Flag& flag : shared) {
    if (std::ranges::find(flags, flag.name, &Flag::name) == flags.end()) flags.push_back(flag);
  }
  return flags;
}

std::string VariableOf(const Flag& flag) {
  std::string variable = "TAMP_" + ToUpper(flag.name);
  std::ranges::replace(variable, '-', '_');
  return variable;
}

std::string Brief(const Command& command) { return command.summary.substr(0, command.summary.find(". ")); }

std::string Overview(const std::vector<Command>& commands, std::string_view group) {
  const std::string prefix = group.empty() ? "" : std::string(group) + " ";
  Definitions listed;
  for (const Command& command : commands) {
    if (command.name.starts_with(prefix)) listed.emplace_back(command.name.substr(prefix.size()), Brief(command));
  }
  return fmt::format(
      "{0}Usage: tamp {1}COMMAND [FLAGS]\n\nCommands:\n{2}\n"
      "'tamp {1}COMMAND --help' lists a command's flags. 'tamp --version' prints the version.\n",
      group.empty() ? "Tamp keeps tables of Parquet files compact, rolled up and within retention.\n\n" : "", prefix,
      List(listed));
}

std::string Help(const Command& command) {
  std::string usage = "tamp " + command.name;
  Definitions listed;
  for (const Flag& flag : AllFlags(command)) {
    if (flag.required) usage += " " + Spelling(flag);
    listed.emplace_back(Spelling(flag), Meaning(flag));
  }
  usage += " [FLAGS]";
  if (!command.operands.empty()) usage += " " + command.operands;
  listed.emplace_back("-h, --help", "Print this text");
  return fmt::format(
      "Usage: {}\n\n{}\n\nFlags:\n{}\nEvery flag can also come from a variable: --log-level from TAMP_LOG_LEVEL.\n",
      usage, Wrap(command.summary, 0), List(listed));
}

}  // namespace tamp::cli
