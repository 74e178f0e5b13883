#include "common/columnar/csv/spelling.h"

#include <algorithm>
#include <array>

#include "common/columnar/value_parser.h"
#include "common/model/time_format.h"

namespace tamp::csv {
namespace {

constexpr std::string_view kDigits = "0123456789";

std::string_view TakeWhile(std::string_view& text, std::string_view characters) {
  const std::string_view taken = text.substr(0, text.find_first_not_of(characters));
  text.remove_prefix(taken.size());
  return taken;
}

bool Take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::optional<int64_t> MonthNumber(std::string_view word) {
  constexpr std::array<std::string_view, 12> kMonths{"january",   "february", "march",    "april",
                                                     "may",       "june",     "july",     "august",
                                                     "september", "october",  "november", "december"};
  for (size_t i = 0; word.size() >= 3 && i < kMonths.size(); ++i) {
    if (kMonths[i].starts_with(word)) return i + 1;
  }
  return std::nullopt;
}

// What follows a date, in lower case, on the 24-hour clock.
std::optional<std::string> TimeOfDay(std::string_view text) {
  TakeWhile(text, ", ");
  const bool afternoon = text.ends_with("pm");
  if (!afternoon && !text.ends_with("am")) return text.empty() ? "" : " " + std::string(text);
  text = Trim(text.substr(0, text.size() - 2));
  const int64_t hour = ParseInteger(TakeWhile(text, kDigits)).value_or(0);
  if (hour < 1 || hour > 12) return std::nullopt;
  return fmt::format(" {}{}", hour % 12 + (afternoon ? 12 : 0), text);
}

}  // namespace

std::optional<std::string> PlainNumber(std::string_view text, char decimal_mark) {
  const std::array<std::string_view, 6> group_marks{
      decimal_mark == '.' ? "," : ".", " ", "'", "\u00a0", "\u202f", "\u2019"};
  std::string plain = Take(text, "-") || Take(text, "\u2212") ? "-" : "";
  if (plain.empty()) Take(text, "+");
  const std::string_view leading = TakeWhile(text, kDigits);
  plain += leading;
  const auto mark = std::ranges::find_if(group_marks, [&](std::string_view each) { return text.starts_with(each); });
  if (mark != group_marks.end()) {
    if (leading.empty() || leading.size() > 3 || leading.starts_with('0')) return std::nullopt;
    while (Take(text, *mark)) {
      const std::string_view group = TakeWhile(text, kDigits);
      if (group.size() != 3) return std::nullopt;
      plain += group;
    }
  }
  if (Take(text, {&decimal_mark, 1})) plain += '.';
  if (text.find('.') != std::string_view::npos || !IsNumber(plain.append(text))) return std::nullopt;
  return plain;
}

std::optional<std::string> IsoDate(std::string_view text, DateOrder order) {
  const std::string lower = ToLower(text);
  std::string_view rest = lower;
  std::array<std::string_view, 3> parts;
  std::string_view separator;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) separator = TakeWhile(rest, "/.-, ");
    parts[i] = TakeWhile(rest, kDigits);
    if (parts[i].empty()) parts[i] = TakeWhile(rest, "abcdefghijklmnopqrstuvwxyz");
  }
  const bool year_first = parts[0].size() == 4 && !MonthNumber(parts[0]);
  // No country writes the month first with points.
  const bool month_first = MonthNumber(parts[0]) || (!year_first && !MonthNumber(parts[1]) && separator != "." &&
                                                     order == DateOrder::kMonthFirst);
  const std::string_view year = parts[year_first ? 0 : 2];
  const std::string_view day = parts[year_first ? 2 : (month_first ? 1 : 0)];
  const std::string_view month = parts[month_first ? 0 : 1];
  const std::optional<int64_t> month_number = MonthNumber(month) ? MonthNumber(month) : ParseInteger(month);
  const std::optional<std::string> time = TimeOfDay(rest);
  if (!month_number || !time) return std::nullopt;
  std::string iso = fmt::format("{}-{:02}-{:0>2}{}", year, *month_number, day, *time);
  if (day.empty() || !ParseIsoMicros(iso)) return std::nullopt;
  return iso;
}

}  // namespace tamp::csv
