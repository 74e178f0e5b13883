#include "common/columnar/csv/spelling.h"

#include <algorithm>
#include <array>

#include "common/columnar/column_match.h"
#include "common/columnar/value_parser.h"
#include "common/model/time_format.h"

namespace tamp::csv {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kLowerLetters = "abcdefghijklmnopqrstuvwxyz";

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

void SkipWeekday(std::string_view& text) {
  std::string_view rest = text;
  const std::string_view word = TakeWhile(rest, kLowerLetters);
  if (word.size() < 3) return;
  for (const std::string_view day : {"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"}) {
    if (day.starts_with(word) && !TakeWhile(rest, "., ").empty()) text = rest;
  }
}

// A number, as in 4 or 4th, or a word.
std::string_view TakeDatePart(std::string_view& text) {
  const std::string_view digits = TakeWhile(text, kDigits);
  if (digits.empty()) return TakeWhile(text, kLowerLetters);
  for (const std::string_view ending : {"st", "nd", "rd", "th"}) {
    if (digits.size() <= 2 && Take(text, ending)) break;
  }
  return digits;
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

std::optional<std::string> IsoDate(std::string_view text, DateOrder order, bool short_years) {
  const std::string lower = ToLower(WithPlainSpaces(text));
  std::string_view rest = Trim(lower);
  SkipWeekday(rest);
  std::array<std::string_view, 3> parts;
  std::string_view separator;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) separator = TakeWhile(rest, "/.-, ");
    parts[i] = TakeDatePart(rest);
  }
  const bool year_first = parts[0].size() == 4 && !MonthNumber(parts[0]);
  // No country writes the month first with points.
  const bool month_first = MonthNumber(parts[0]) || (!year_first && !MonthNumber(parts[1]) && separator != "." &&
                                                     order == DateOrder::kMonthFirst);
  std::string year(parts[year_first ? 0 : 2]);
  if (short_years && year.size() == 2) year.insert(0, year < "71" ? "20" : "19");
  const std::string_view day = parts[year_first ? 2 : (month_first ? 1 : 0)];
  const std::string_view month = parts[month_first ? 0 : 1];
  const std::optional<int64_t> month_number = MonthNumber(month) ? MonthNumber(month) : ParseInteger(month);
  const std::optional<std::string> time = TimeOfDay(rest);
  if (!month_number || !time) return std::nullopt;
  std::string iso = fmt::format("{}-{:02}-{:0>2}{}", year, *month_number, day, *time);
  if (day.empty() || !ParseIsoMicros(iso)) return std::nullopt;
  return iso;
}

bool HasShortYear(std::string_view text) {
  return std::ranges::any_of(std::array{DateOrder::kDayFirst, DateOrder::kMonthFirst}, [&](DateOrder order) {
    return IsoDate(text, order, /*short_years=*/true) && !IsoDate(text, order);
  });
}

bool IsCompactDate(std::string_view text) {
  return text.size() == 8 && (text.starts_with("19") || text.starts_with("20")) &&
         ParseIsoMicros(fmt::format("{}-{}-{}", text.substr(0, 4), text.substr(4, 2), text.substr(6)));
}

}  // namespace tamp::csv
