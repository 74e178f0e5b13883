#include "cli/completion.h"

#include <algorithm>

#include "cli/help.h"

namespace tamp::cli {
namespace {

StringMap NextWords(const std::vector<Command>& commands, const std::vector<std::string>& typed) {
  StringMap choices;
  for (const Command& command : commands) {
    const std::vector<std::string> name = Split(command.name, ' ');
    if (name.size() <= typed.size() || !std::equal(typed.begin(), typed.end(), name.begin())) continue;
    choices.emplace(name[typed.size()], name.size() == typed.size() + 1 ? Brief(command) : "");
  }
  return choices;
}

StringMap UnusedFlags(const std::vector<Command>& commands, const std::vector<std::string>& typed) {
  const std::string line = Join(typed, " ") + " ";
  const Command* chosen = nullptr;
  for (const Command& command : commands) {
    if (line.starts_with(command.name + " ") && (chosen == nullptr || command.name.size() > chosen->name.size()))
      chosen = &command;
  }
  StringMap choices{{"--help", "Print the usage"}};
  if (typed.empty()) choices["--version"] = "Print the version";
  if (chosen == nullptr) return choices;
  for (const Flag& flag : AllFlags(*chosen)) choices["--" + flag.name] = flag.help;
  for (const std::string& word : typed) choices.erase(word.substr(0, word.find('=')));
  return choices;
}

}  // namespace

std::string Completions(const std::vector<Command>& commands, std::span<const std::string> words) {
  const std::string begun = words.empty() ? "" : words.back();
  const std::vector<std::string> typed(words.begin(), words.empty() ? words.end() : words.end() - 1);
  std::string lines;
  for (const auto& [word, about] : begun.starts_with('-') ? UnusedFlags(commands, typed) : NextWords(commands, typed)) {
    if (word.starts_with(begun)) lines += fmt::format("{}\t{}\n", word, about);
  }
  return lines;
}

}  // namespace tamp::cli
