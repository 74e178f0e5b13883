#include "common/base/time.h"

#include <array>
#include <ctime>

#include "common/base/text.h"

namespace tamp {
namespace {

struct PeriodUnit {
  char letter;
  int64_t ms;
};
constexpr std::array<PeriodUnit, 4> kPeriodUnits{{{'d', 86'400'000}, {'h', 3'600'000}, {'m', 60'000}, {'s', 1000}}};

}  // namespace

Instant WallClock() { return std::chrono::floor<Millis>(std::chrono::system_clock::now()); }

Result<Millis> ParsePeriod(std::string_view text) {
  const std::string lower = ToLower(text);
  std::string_view rest = lower;
  int64_t total = 0;
  for (const PeriodUnit& unit : kPeriodUnits) {
    const size_t end = rest.find(unit.letter);
    if (end == std::string_view::npos) continue;
    const std::optional<int64_t> count = ParseInteger(rest.substr(0, end));
    if (!count || !std::in_range<int32_t>(*count)) break;
    total += *count * unit.ms;
    rest.remove_prefix(end + 1);
  }
  if (!rest.empty()) {
    return Invalid("{} is not a period: write days, hours, minutes and seconds in that order, such as 1d or 2h30m",
                   Quoted(text));
  }
  return Millis(total);
}

std::string FormatPeriod(Millis period) {
  std::string text;
  int64_t rest = period.count();
  for (const PeriodUnit& unit : kPeriodUnits) {
    if (rest / unit.ms != 0) text += fmt::format("{}{}", rest / unit.ms, unit.letter);
    rest %= unit.ms;
  }
  return text.empty() ? "0s" : text;
}

std::string FormatIso(Instant time) {
  const int64_t ms = EpochMs(time);
  const int64_t fraction = ((ms % 1000) + 1000) % 1000;
  const std::time_t seconds = ms / 1000 - (ms % 1000 < 0 ? 1 : 0);
  std::tm utc{};
  gmtime_r(&seconds, &utc);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", utc.tm_year + 1900, utc.tm_mon + 1, utc.tm_mday,
                     utc.tm_hour, utc.tm_min, utc.tm_sec, fraction);
}

}  // namespace tamp
