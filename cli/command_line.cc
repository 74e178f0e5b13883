#include "cli/command_line.h"

#include <algorithm>
#include <boost/program_options/errors.hpp>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <span>

#include "cli/help.h"
#include "cli/settings_file.h"

namespace tamp::cli {
namespace {

namespace po = boost::program_options;
using Words = std::span<const std::string>;

bool AsksForHelp(const std::string& word) { return word == "--help" || word == "-h"; }
bool LooksLikeFlag(const std::string& word) { return word.size() > 1 && word.starts_with('-'); }

const Flag* FindFlag(const std::vector<Flag>& flags, std::string_view name) {
  const auto found = std::ranges::find(flags, name, &Flag::name);
  return found == flags.end() ? nullptr : &*found;
}

const Command* FindCommand(const Program& program, std::string_view name) {
  const auto found = std::ranges::find(program.commands, name, &Command::name);
  return found == program.commands.end() ? nullptr : &*found;
}

// The second words of the commands that begin with `group`.
std::vector<std::string> Subcommands(const Program& program, const std::string& group) {
  std::vector<std::string> names;
  for (const Command& command : program.commands) {
    if (command.name.starts_with(group + " ")) names.push_back(command.name.substr(group.size() + 1));
  }
  return names;
}

Result<std::vector<po::option>> Tokenize(const std::vector<Flag>& flags, Words words) {
  po::options_description known;
  for (const Flag& flag : flags) known.add_options()(flag.name.c_str(), new po::untyped_value());
  // A bare switch reads as --name=true. So it never takes the next word, and --name=false can undo a variable.
  const auto bare_switch = [&](const std::string& word) -> std::pair<std::string, std::string> {
    const Flag* flag = word.starts_with("--") ? FindFlag(flags, word.substr(2)) : nullptr;
    if (flag == nullptr || !flag->value_name.empty()) return {};
    return {flag->name, "true"};
  };
  namespace style = po::command_line_style;
  try {
    return po::command_line_parser(std::vector(words.begin(), words.end()))
        .options(known)
        .style(style::allow_long | style::long_allow_adjacent | style::long_allow_next)
        .extra_parser(bare_switch)
        .allow_unregistered()
        .run()
        .options;
  } catch (const po::error& error) {
    return Invalid("{}", Printable(error.what()));
  }
}

Result<Arguments> ReadTypedWords(const std::vector<Flag>& flags, Words words) {
  const auto dashes = std::ranges::find(words, "--");
  TAMP_ASSIGN(const std::vector<po::option> options, Tokenize(flags, {words.begin(), dashes}));
  Arguments arguments;
  for (const po::option& option : options) {
    const std::string& name = option.string_key;
    if (option.unregistered) return Invalid("unknown flag {}", Quoted("--" + name));
    const std::string value = option.value.empty() ? "" : option.value.front();
    if (name.empty()) {
      if (LooksLikeFlag(value)) return Invalid("unknown flag {}", Quoted(value));
      arguments.operands.push_back(value);
    } else if (value.empty() || (option.original_tokens.size() > 1 && value.starts_with("--"))) {
      return Invalid("--{} needs a value", name);
    } else if (!arguments.flags.emplace(name, value).second) {
      return Invalid("--{} is given twice", name);
    }
  }
  if (dashes != words.end()) arguments.operands.insert(arguments.operands.end(), dashes + 1, words.end());
  return arguments;
}

void SetIfAbsent(const Flag& flag, const std::string& value, const std::string& origin, Arguments& arguments) {
  if (!value.empty() && arguments.flags.emplace(flag.name, value).second) arguments.origins[flag.name] = origin;
}

void AddEnvironment(const std::vector<Flag>& flags, const StringMap& environment, Arguments& arguments) {
  for (const Flag& flag : flags) {
    const std::string variable = VariableOf(flag);
    const std::string value = Lookup(environment, variable).value_or("");
    // Kubernetes sets TAMP_PORT=tcp://... in every pod beside a service that is named tamp.
    if (flag.name.ends_with("port") && value.starts_with("tcp://")) continue;
    SetIfAbsent(flag, value, variable, arguments);
  }
}

// One file may serve several commands, so a key only has to belong to one of them.
Status AddSettingsFile(const Program& program, const std::vector<Flag>& flags, Arguments& arguments) {
  const std::optional<std::string> path = arguments.Find("config");
  if (!path) return {};
  TAMP_ASSIGN(const std::string text, ReadSmallFile(*path).In(arguments.Describe("config")));
  TAMP_ASSIGN(const StringMap settings, ParseSettings(text).In(Quoted(*path)));
  for (const auto& setting : settings) {
    const std::string& key = setting.first;
    if (key == "config") return Invalid("{}: a config file cannot name another", Quoted(*path));
    if (const Flag* flag = FindFlag(flags, key)) {
      SetIfAbsent(*flag, setting.second, Quoted(*path), arguments);
    } else if (std::ranges::none_of(program.commands,
                                    [&](const Command& other) { return FindFlag(other.flags, key) != nullptr; })) {
      return Invalid("{}: unknown key {}: a key is the name of a flag, such as data-dir", Quoted(*path), Quoted(key));
    }
  }
  return {};
}

std::optional<bool> ParseSwitch(std::string_view text) {
  const std::string word = ToLower(text);
  if (word == "1" || word == "yes" || word == "on") return true;
  if (word == "0" || word == "no" || word == "off") return false;
  return ParseBoolean(word);
}

Status CompleteFlags(const std::vector<Flag>& flags, Arguments& arguments) {
  for (const Flag& flag : flags) {
    if (flag.fallback) arguments.flags.emplace(flag.name, *flag.fallback);
    const auto found = arguments.flags.find(flag.name);
    if (found == arguments.flags.end()) {
      if (flag.required) return Invalid("--{} {} is required", flag.name, flag.value_name);
    } else if (flag.value_name.empty()) {
      const std::optional<bool> on = ParseSwitch(found->second);
      if (!on) return Invalid("{}: {} is neither true nor false", arguments.Describe(flag.name), Quoted(found->second));
      found->second = *on ? "true" : "false";
    }
  }
  return {};
}

Result<Arguments> ReadArguments(const Program& program, const Command& command, Words words,
                                const StringMap& environment) {
  const std::vector<Flag> flags = AllFlags(command);
  TAMP_ASSIGN(Arguments arguments, ReadTypedWords(flags, words));
  AddEnvironment(flags, environment, arguments);
  TAMP_TRY(AddSettingsFile(program, flags, arguments));
  TAMP_TRY(CompleteFlags(flags, arguments));
  if (arguments.operands.size() < command.min_operands) return Invalid("expected {}", command.operands);
  if (arguments.operands.size() > command.max_operands) {
    return Invalid("unexpected argument {}", Quoted(arguments.operands[command.max_operands]));
  }
  return arguments;
}

// The words name no command. They may still name a group of commands, such as "table".
Result<Invocation> ExplainNoCommand(const Program& program, Words words, bool help) {
  if (words.empty() || (help && LooksLikeFlag(words[0]))) return Invocation{.text = Overview(program.commands)};
  const std::string& first = words[0];
  if (LooksLikeFlag(first)) {
    return Invalid("expected a command before {}. See 'tamp --help'.", Quoted(first));
  }
  const std::vector<std::string> choices = Subcommands(program, first);
  if (choices.empty()) return Invalid("unknown command {}. See 'tamp --help'.", Quoted(first));
  if (words.size() > 1 && !LooksLikeFlag(words[1])) {
    return Invalid("unknown command {}: use one of {}", Quoted(first + " " + words[1]), Join(choices, ", "));
  }
  if (help) return Invocation{.text = Overview(program.commands, first)};
  return Invalid("'tamp {0}' needs one of {1}. See 'tamp {0} --help'.", first, Join(choices, ", "));
}

}  // namespace

Result<Invocation> ParseCommandLine(const Program& program, const std::vector<std::string>& words,
                                    const StringMap& environment) {
  if (words.empty()) return Invalid("expected a command\n\n{}", Trim(Overview(program.commands)));
  const auto dashes = std::ranges::find(words, "--");
  const bool help = words[0] == "help" || std::any_of(words.begin(), dashes, AsksForHelp);
  const Words rest = Words(words).subspan(words[0] == "help" ? 1 : 0);

  const Command* command = nullptr;
  size_t used = std::min<size_t>(2, rest.size());
  for (; used > 0; --used) {
    command = FindCommand(program, used == 2 ? rest[0] + " " + rest[1] : rest[0]);
    if (command != nullptr) break;
  }
  const bool has_own = command != nullptr && std::ranges::count(command->flags, "version", &Flag::name) > 0;
  if (!has_own && std::find(words.begin(), dashes, "--version") != dashes) {
    return Invocation{.text = fmt::format("tamp {}\n", program.version)};
  }
  if (command == nullptr) return ExplainNoCommand(program, rest, help);
  if (help) return Invocation{.text = Help(*command)};

  Result<Arguments> arguments = ReadArguments(program, *command, rest.subspan(used), environment);
  if (!arguments.ok()) return Invalid("{}. See 'tamp {} --help'.", arguments.status().message(), command->name);
  return Invocation{.command = command, .arguments = std::move(*arguments)};
}

}  // namespace tamp::cli
