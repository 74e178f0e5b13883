#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/base/time.h"

namespace tamp::cli {

// `--data-dir` can also come from TAMP_DATA_DIR or from the --config file, in that order of precedence.
struct Flag {
  std::string name;        // Without its dashes.
  std::string value_name;  // Such as DIR. Empty for a switch.
  std::string help;
  std::optional<std::string> fallback;
  bool required = false;
};

// The flags and operands of one run. Errors name the flag.
struct Arguments {
  StringMap flags;
  std::vector<std::string> operands;
  StringMap origins;  // The variable or file behind each flag that was not typed.

  std::optional<std::string> Find(std::string_view flag) const;
  bool Switch(std::string_view flag) const;
  // These are for a flag that is required or has a fallback.
  const std::string& Text(std::string_view flag) const;
  Result<int64_t> Integer(std::string_view flag, int64_t min, int64_t max) const;
  Result<int64_t> Size(std::string_view flag) const;
  Result<Millis> Period(std::string_view flag) const;

  // For an error's context: "--port", or "--port (from TAMP_PORT)".
  std::string Describe(std::string_view flag) const;
};

// The `max_operands` of a command that takes any number.
inline constexpr size_t kAnyNumber = SIZE_MAX;

struct Command {
  std::string name;  // One word, or two such as "table create".
  std::string summary;
  std::string operands;  // For the usage line, such as "TABLE FILE...".
  size_t min_operands = 0;
  size_t max_operands = 0;
  std::vector<Flag> flags;
  // An error is printed, and the exit code is then not zero.
  std::function<Status(const Arguments&)> run;
};

void AddServerCommands(std::vector<Command>& commands);
void AddInitCommand(std::vector<Command>& commands);
void AddCompactCommand(std::vector<Command>& commands);
void AddExportCommand(std::vector<Command>& commands);
void AddClientCommands(std::vector<Command>& commands);

}  // namespace tamp::cli
