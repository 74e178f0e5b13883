#include "common/base/cron.h"

#include <algorithm>
#include <bitset>
#include <functional>

#include "common/base/text.h"

namespace tamp {
namespace {

namespace chrono = std::chrono;

constexpr int kFirstYear = 1970;
constexpr int kLastYear = 2199;

struct FieldRule {
  std::string_view name;
  int min;
  int max;
  std::string_view value_names;  // Three letters each, for the values from `min` up.
};
constexpr FieldRule kSecond{"second", 0, 59};
constexpr FieldRule kMinute{"minute", 0, 59};
constexpr FieldRule kHour{"hour", 0, 23};
constexpr FieldRule kDayOfMonth{"day-of-month", 1, 31};
constexpr FieldRule kMonth{"month", 1, 12, "JANFEBMARAPRMAYJUNJULAUGSEPOCTNOVDEC"};
constexpr FieldRule kQuartzWeekday{"day-of-week", 1, 7, "SUNMONTUEWEDTHUFRISAT"};
constexpr FieldRule kUnixWeekday{"day-of-week", 0, 7, "SUNMONTUEWEDTHUFRISAT"};  // Both 0 and 7 are Sunday.
constexpr FieldRule kYear{"year", kFirstYear, kLastYear};

// Bit i stands for the field's value `min + i`.
using Values = std::bitset<kLastYear - kFirstYear + 1>;
using DayRule = std::function<bool(chrono::sys_days)>;

Result<int> ParseValue(std::string_view text, const FieldRule& rule) {
  for (size_t at = 0; at < rule.value_names.size(); at += 3) {
    if (rule.value_names.substr(at, 3) == text) return rule.min + static_cast<int>(at / 3);
  }
  const std::optional<int64_t> value = ParseInteger(text);
  if (!value || *value < rule.min || *value > rule.max) {
    return Invalid("the {} {} is not from {} to {}", rule.name, Quoted(text), rule.min, rule.max);
  }
  return static_cast<int>(*value);
}

// *, a or a-b, with an optional /step. A range may wrap round, as 22-2 does.
Status AddItem(std::string_view item, const FieldRule& rule, Values& values) {
  const size_t slash = item.find('/');
  const bool has_step = slash != std::string_view::npos;
  int step = 1;
  if (has_step) {
    TAMP_ASSIGN(step, ParseValue(item.substr(slash + 1), {fmt::format("{} step", rule.name), 1, rule.max}));
  }
  const std::string_view range = item.substr(0, slash);
  int first = rule.min;
  int last = rule.max;
  if (const size_t dash = range.find('-'); range != "*" && !(has_step && range.empty())) {
    TAMP_ASSIGN(first, ParseValue(range.substr(0, dash), rule));
    if (dash != std::string_view::npos) {
      TAMP_ASSIGN(last, ParseValue(range.substr(dash + 1), rule));
    } else if (!has_step) {
      last = first;
    }
  }
  if (last < first && &rule == &kYear) return Invalid("the years {} run backwards", Quoted(range));
  const int cycle = &rule == &kUnixWeekday ? 7 : rule.max - rule.min + 1;
  if (last < first) last += cycle;
  for (int value = first; value <= last; value += step) values.set((value - rule.min) % cycle);
  return {};
}

Result<Values> ParseValues(std::string_view field, const FieldRule& rule) {
  Values values;
  for (const std::string& item : Split(field, ',')) TAMP_TRY(AddItem(item, rule, values));
  return values;
}

int DayOfMonth(chrono::sys_days day) { return static_cast<int>(unsigned{chrono::year_month_day(day).day()}); }

int DaysInMonth(chrono::sys_days day) {
  const chrono::year_month_day date(day);
  return static_cast<int>(unsigned{(date.year() / date.month() / chrono::last).day()});
}

// From 0 for Sunday.
int Weekday(chrono::sys_days day) { return static_cast<int>(chrono::weekday(day).c_encoding()); }

// Whether `day` is the Monday to Friday that is nearest to day `target` of its month, without leaving the month.
bool IsNearestWeekday(chrono::sys_days day, int target) {
  const int days = DaysInMonth(day);
  if (target < 1 || target > days) return false;
  const int weekday = Weekday(day + chrono::days(target - DayOfMonth(day)));
  if (weekday == 6) return DayOfMonth(day) == (target == 1 ? 3 : target - 1);
  if (weekday == 0) return DayOfMonth(day) == (target == days ? target - 2 : target + 1);
  return DayOfMonth(day) == target;
}

Result<DayRule> ParseDaysOfMonth(std::string_view field) {
  TAMP_ASSIGN(const Values days, ParseValues(field, kDayOfMonth));
  return DayRule([days](chrono::sys_days day) { return days[DayOfMonth(day) - 1]; });
}

Result<DayRule> ParseWeekdays(std::string_view field, const FieldRule& rule) {
  TAMP_ASSIGN(const Values weekdays, ParseValues(field, rule));
  return DayRule([weekdays](chrono::sys_days day) { return weekdays[Weekday(day)]; });
}

// Adds L, L-2, LW, L-2W and 15W.
Result<DayRule> ParseQuartzDaysOfMonth(std::string_view field) {
  const bool nearest_weekday = field.ends_with('W');
  const bool from_end = field.starts_with('L');
  if (!nearest_weekday && !from_end) return ParseDaysOfMonth(field);
  if (nearest_weekday) field.remove_suffix(1);
  int number = 0;
  if (field.starts_with("L-")) {
    TAMP_ASSIGN(number, ParseValue(field.substr(2), {"offset from the last day", 0, 30}));
  } else if (field != "L") {
    TAMP_ASSIGN(number, ParseValue(field, kDayOfMonth));
  }
  return DayRule([=](chrono::sys_days day) {
    const int target = from_end ? DaysInMonth(day) - number : number;
    return nearest_weekday ? IsNearestWeekday(day, target) : DayOfMonth(day) == target;
  });
}

// Adds L (Saturday), 6L (the last Friday) and 6#3 (the third Friday).
Result<DayRule> ParseQuartzWeekdays(std::string_view field) {
  if (field == "L") return ParseWeekdays("SAT", kQuartzWeekday);
  if (field.ends_with('L')) {
    TAMP_ASSIGN(const int weekday, ParseValue(field.substr(0, field.size() - 1), kQuartzWeekday));
    return DayRule(
        [=](chrono::sys_days day) { return Weekday(day) + 1 == weekday && DayOfMonth(day) + 7 > DaysInMonth(day); });
  }
  const size_t hash = field.find('#');
  if (hash == std::string_view::npos) return ParseWeekdays(field, kQuartzWeekday);
  TAMP_ASSIGN(const int weekday, ParseValue(field.substr(0, hash), kQuartzWeekday));
  TAMP_ASSIGN(const int week, ParseValue(field.substr(hash + 1), {"week of the month", 1, 5}));
  return DayRule(
      [=](chrono::sys_days day) { return Weekday(day) + 1 == weekday && (DayOfMonth(day) + 6) / 7 == week; });
}

Result<DayRule> ParseQuartzDays(std::string_view of_month, std::string_view of_week) {
  if ((of_month == "?") == (of_week == "?")) return Invalid("exactly one of day-of-month and day-of-week must be ?");
  return of_week == "?" ? ParseQuartzDaysOfMonth(of_month) : ParseQuartzWeekdays(of_week);
}

// As in Unix cron, a day that fits either field is enough, unless one of them starts with *.
Result<DayRule> ParseUnixDays(std::string_view of_month, std::string_view of_week) {
  TAMP_ASSIGN(const DayRule by_date, ParseDaysOfMonth(of_month));
  TAMP_ASSIGN(const DayRule by_weekday, ParseWeekdays(of_week, kUnixWeekday));
  const bool needs_both = of_month.starts_with('*') || of_week.starts_with('*');
  return DayRule([=](chrono::sys_days day) {
    return needs_both ? by_date(day) && by_weekday(day) : by_date(day) || by_weekday(day);
  });
}

std::vector<std::string> Words(std::string text) {
  std::ranges::replace(text, '\t', ' ');
  std::vector<std::string> words = Split(Trim(text), ' ');
  std::erase(words, "");
  return words;
}

}  // namespace

struct CronSchedule::Fields {
  Values seconds;
  Values minutes;
  Values hours;
  Values months;
  Values years;
  DayRule days;

  Status Read(std::vector<std::string> words) {
    if (words.size() < 5 || words.size() > 7) {
      return Invalid("write five fields, as in '*/10 * * * *', or Quartz's six or seven, as in '0 */10 * * * ?'");
    }
    const bool is_quartz = words.size() > 5;
    if (!is_quartz) words.insert(words.begin(), "0");
    words.resize(7, "*");
    TAMP_ASSIGN(seconds, ParseValues(words[0], kSecond));
    TAMP_ASSIGN(minutes, ParseValues(words[1], kMinute));
    TAMP_ASSIGN(hours, ParseValues(words[2], kHour));
    TAMP_ASSIGN(days, is_quartz ? ParseQuartzDays(words[3], words[5]) : ParseUnixDays(words[3], words[5]));
    TAMP_ASSIGN(months, ParseValues(words[4], kMonth));
    TAMP_ASSIGN(years, ParseValues(words[6], kYear));
    return {};
  }

  bool FiresOn(chrono::sys_days day) const {
    const chrono::year_month_day date(day);
    return years[int{date.year()} - kFirstYear] && months[unsigned{date.month()} - 1] && days(day);
  }

  // The first second of a day, counted from midnight, that fires and is not before `from`.
  std::optional<int64_t> FirstSecond(int64_t from) const {
    for (int64_t second = from; second < 86'400;) {
      if (!hours[second / 3600]) {
        second = FloorTo(second, 3600) + 3600;
      } else if (!minutes[second / 60 % 60]) {
        second = FloorTo(second, 60) + 60;
      } else if (!seconds[second % 60]) {
        ++second;
      } else {
        return second;
      }
    }
    return std::nullopt;
  }
};

Result<CronSchedule> CronSchedule::Parse(std::string_view expression) {
  auto fields = std::make_shared<Fields>();
  TAMP_TRY(fields->Read(Words(ToUpper(expression))).In(Quoted(expression) + " is not a cron expression"));
  CronSchedule schedule;
  schedule.fields_ = std::move(fields);
  return schedule;
}

std::optional<Instant> CronSchedule::NextAfter(Instant time) const {
  constexpr chrono::sys_days kFirstDay = chrono::year(kFirstYear) / 1 / 1;
  constexpr chrono::sys_days kLastDay = chrono::year(kLastYear) / 12 / 31;
  const chrono::sys_seconds start =
      std::max<chrono::sys_seconds>(chrono::floor<chrono::seconds>(time) + chrono::seconds(1), kFirstDay);
  for (auto day = chrono::floor<chrono::days>(start); day <= kLastDay; day += chrono::days(1)) {
    if (!fields_->FiresOn(day)) continue;
    const std::optional<int64_t> second = fields_->FirstSecond(std::max<int64_t>((start - day).count(), 0));
    if (second) return day + chrono::seconds(*second);
  }
  return std::nullopt;
}

}  // namespace tamp
