#include "cli/command.h"

namespace tamp::cli {

std::optional<std::string> Arguments::Find(std::string_view flag) const { return Lookup(flags, flag); }

bool Arguments::Switch(std::string_view flag) const { return Find(flag) == "true"; }

const std::string& Arguments::Text(std::string_view flag) const {
  const auto found = flags.find(flag);
  TAMP_CHECK(found != flags.end());
  return found->second;
}

Result<int64_t> Arguments::Integer(std::string_view flag, int64_t min, int64_t max) const {
  const std::optional<int64_t> value = ParseInteger(Text(flag));
  if (!value || *value < min || *value > max) {
    return Invalid("{}: {} is not a whole number from {} to {}", Describe(flag), Quoted(Text(flag)), min, max);
  }
  return *value;
}

Result<int64_t> Arguments::Size(std::string_view flag) const { return ParseSize(Text(flag)).In(Describe(flag)); }

Result<Millis> Arguments::Period(std::string_view flag) const { return ParsePeriod(Text(flag)).In(Describe(flag)); }

std::string Arguments::Describe(std::string_view flag) const {
  const std::optional<std::string> origin = Lookup(origins, flag);
  return origin ? fmt::format("--{} (from {})", flag, *origin) : fmt::format("--{}", flag);
}

}  // namespace tamp::cli
