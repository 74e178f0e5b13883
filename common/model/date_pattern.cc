#include "common/model/date_pattern.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "common/base/text.h"

namespace tamp {
namespace {

using Token = DatePattern::Token;

constexpr std::array<std::string_view, 12> kMonths{"January",   "February", "March",    "April",
                                                   "May",       "June",     "July",     "August",
                                                   "September", "October",  "November", "December"};
constexpr std::array<std::string_view, 7> kWeekdays{"Monday", "Tuesday",  "Wednesday", "Thursday",
                                                    "Friday", "Saturday", "Sunday"};
constexpr std::array<std::string_view, 2> kHalfDays{"AM", "PM"};
constexpr std::array<std::pair<std::string_view, std::string_view>, 8> kJavaZoneNames{{
    {"AET", "Australia/Sydney"},
    {"BET", "America/Sao_Paulo"},
    {"CST", "America/Chicago"},
    {"CTT", "Asia/Shanghai"},
    {"ECT", "Europe/Paris"},
    {"IST", "Asia/Kolkata"},
    {"JST", "Asia/Tokyo"},
    {"PST", "America/Los_Angeles"},
}};

bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

// Takes pieces off the front of a text. What does not match is left in place.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool done() const { return rest_.empty(); }

  bool Take(std::string_view literal) {
    if (!EqualsIgnoreCase(rest_.substr(0, literal.size()), literal)) return false;
    rest_.remove_prefix(literal.size());
    return true;
  }

  bool Take(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  // At most 9 digits.
  bool Number(int min_digits, int max_digits, int& value) {
    int digits = 0;
    int number = 0;
    for (; digits < max_digits && std::cmp_less(digits, rest_.size()) && IsDigit(rest_[digits]); ++digits) {
      number = number * 10 + (rest_[digits] - '0');
    }
    if (digits < min_digits) return false;
    rest_.remove_prefix(digits);
    value = number;
    return true;
  }

  bool Fraction(int max_digits, int& micros) {
    micros = 0;
    int digits = 0;
    for (int weight = 100'000, digit = 0; digits < max_digits && Number(1, 1, digit); weight /= 10, ++digits) {
      micros += digit * weight;
    }
    return digits > 0;
  }

  // One of `names`, whole or as its first three letters. `position` counts from 1.
  bool Name(std::span<const std::string_view> names, int& position) {
    for (size_t i = 0; i < names.size(); ++i) {
      if (!Take(names[i]) && !Take(names[i].substr(0, 3))) continue;
      position = static_cast<int>(i) + 1;
      return true;
    }
    return false;
  }

  bool Offset(std::optional<int>& seconds) {
    if (Take("Z")) {
      seconds = 0;
      return true;
    }
    const bool west = Take('-');
    int hours = 0;
    int minutes = 0;
    if ((!west && !Take('+')) || !Number(1, 2, hours)) return false;
    const bool colon = Take(':');
    if ((!Number(2, 2, minutes) && colon) || hours > 23 || minutes > 59) return false;
    seconds = (west ? -60 : 60) * (hours * 60 + minutes);
    return true;
  }

 private:
  std::string_view rest_;
};

struct Fields {
  int year = 1970;
  int month = 1;
  int day = 1;
  int day_of_year = 0;
  int weekday = 0;  // From 1 for Monday; 0 where the text has none.
  int half_day = 0;
  int hour = 0;
  int minute = 0;
  int second = 0;
  int micros = 0;
  std::optional<int> offset_seconds;
};

std::optional<int64_t> ToEpochMicros(const Fields& fields, const cctz::time_zone& zone) {
  const int hour = fields.half_day == 2 && fields.hour < 12 ? fields.hour + 12 : fields.hour;
  cctz::civil_second civil(fields.year, fields.month, fields.day, hour, fields.minute, fields.second);
  // cctz carries a field that is out of range into the next one.
  if (civil.month() != fields.month || civil.day() != fields.day || civil.hour() != hour ||
      civil.minute() != fields.minute || civil.second() != fields.second) {
    return std::nullopt;
  }
  if (fields.day_of_year != 0) {
    civil = cctz::civil_second(fields.year, 1, fields.day_of_year, hour, fields.minute, fields.second);
    if (civil.year() != fields.year) return std::nullopt;
  }
  if (fields.weekday != 0 && static_cast<int>(cctz::get_weekday(cctz::civil_day(civil))) + 1 != fields.weekday) {
    return std::nullopt;
  }
  const int64_t seconds = fields.offset_seconds ? civil - cctz::civil_second() - *fields.offset_seconds
                                                : cctz::convert(civil, zone).time_since_epoch().count();
  return seconds * 1'000'000 + fields.micros;
}

bool IsNumeric(const Token& token) {
  if (token.letter == 'M') return token.width < 3;
  return token.letter != 0 && token.letter != 'E' && token.letter != 'a' && token.letter != 'Z';
}

bool ReadYear(Scanner& in, const Token& token, int& year) {
  if (token.width != 2) return in.Number(4, 4, year);
  if (!in.Number(2, 2, year)) return false;
  year += year > 70 ? 1900 : 2000;  // The century that makes the time valid.
  return true;
}

bool ReadHour(Scanner& in, char letter, int min_digits, int& hour) {
  if (!in.Number(min_digits, 2, hour)) return false;
  const int cycle = letter == 'h' || letter == 'K' ? 12 : 24;
  const int first = letter == 'h' || letter == 'k' ? 1 : 0;
  if (hour < first || hour >= first + cycle) return false;
  hour %= cycle;
  return true;
}

// A `packed` number touches another, so only its full width tells where it ends.
bool ReadToken(Scanner& in, const Token& token, bool packed, Fields& fields) {
  const int min_digits = packed ? std::min(token.width, 2) : 1;
  switch (token.letter) {
    case 0:
      return in.Take(token.literal);
    case 'y':
      return ReadYear(in, token, fields.year);
    case 'M':
      return IsNumeric(token) ? in.Number(min_digits, 2, fields.month) : in.Name(kMonths, fields.month);
    case 'd':
      return in.Number(min_digits, 2, fields.day);
    case 'D':
      return in.Number(packed ? token.width : 1, 3, fields.day_of_year) && fields.day_of_year > 0;
    case 'E':
      return in.Name(kWeekdays, fields.weekday);
    case 'a':
      return in.Name(kHalfDays, fields.half_day);
    case 'm':
      return in.Number(min_digits, 2, fields.minute);
    case 's':
      return in.Number(min_digits, 2, fields.second);
    case 'S':
      return in.Fraction(token.width, fields.micros);
    case 'Z':
      return in.Offset(fields.offset_seconds);
    default:
      return ReadHour(in, token.letter, min_digits, fields.hour);
  }
}

std::string WriteToken(const Token& token, const cctz::time_zone::absolute_lookup& local, int64_t ms) {
  const cctz::civil_second& civil = local.cs;
  const auto number = [&](int64_t value) { return fmt::format("{:0{}}", value, token.width); };
  const auto name = [&](std::string_view full) { return std::string(token.width > 3 ? full : full.substr(0, 3)); };
  switch (token.letter) {
    case 'y':
      return number(token.width == 2 ? civil.year() % 100 : civil.year());
    case 'M':
      return IsNumeric(token) ? number(civil.month()) : name(kMonths[civil.month() - 1]);
    case 'd':
      return number(civil.day());
    case 'D':
      return number(cctz::get_yearday(cctz::civil_day(civil)));
    case 'E':
      return name(kWeekdays[static_cast<size_t>(cctz::get_weekday(cctz::civil_day(civil)))]);
    case 'a':
      return name(kHalfDays[civil.hour() / 12]);
    case 'H':
      return number(civil.hour());
    case 'k':
      return number((civil.hour() + 23) % 24 + 1);
    case 'K':
      return number(civil.hour() % 12);
    case 'h':
      return number((civil.hour() + 11) % 12 + 1);
    case 'm':
      return number(civil.minute());
    case 's':
      return number(civil.second());
    case 'S':
      return fmt::format("{:03}000000", ms).substr(0, token.width);
    case 'Z':
      return fmt::format("{}{:02}{}{:02}", local.offset < 0 ? '-' : '+', std::abs(local.offset) / 3600,
                         token.width == 2 ? ":" : "", std::abs(local.offset) / 60 % 60);
    default:
      return token.literal;
  }
}

Status CheckLetter(char letter, size_t width) {
  constexpr std::string_view kLetters = "yYMdDEaHkKhmsSZ";
  size_t max_width = 2;
  if (letter == 'D') max_width = 3;
  if (std::string_view("yYMEa").find(letter) != std::string_view::npos) max_width = 4;
  if (letter == 'S') max_width = 9;
  if (kLetters.find(letter) != std::string_view::npos && width <= max_width) return {};
  return Invalid("{} is not supported in a pattern: use the letters {}, and put other text in single quotes",
                 Quoted(std::string(width, letter)), kLetters);
}

bool ReadIsoTime(Scanner& in, Fields& fields) {
  if (!in.Number(1, 2, fields.hour)) return false;
  if (in.Take(':') && !in.Number(2, 2, fields.minute)) return false;
  if (in.Take(':')) {
    if (!in.Number(2, 2, fields.second)) return false;
    if ((in.Take('.') || in.Take(',')) && !in.Fraction(9, fields.micros)) return false;
  }
  if (in.done()) return true;
  in.Take(' ');
  if (in.Take("UTC") || in.Take("GMT")) fields.offset_seconds = 0;
  return in.done() || in.Offset(fields.offset_seconds);
}

}  // namespace

Result<cctz::time_zone> LoadZone(std::string_view name) {
  Scanner in(name);
  std::optional<int> offset;
  if (in.Take("GMT") || in.Take("UTC")) offset = 0;
  if ((in.done() || in.Offset(offset)) && in.done() && offset) {
    return *offset == 0 ? cctz::utc_time_zone() : cctz::fixed_time_zone(std::chrono::seconds(*offset));
  }
  for (const auto& [java_name, zone_name] : kJavaZoneNames) {
    if (name == java_name) name = zone_name;
  }
  // cctz would also take a path, or this machine's own zone.
  const auto allowed = [](char c) { return IsLetter(c) || IsDigit(c) || c == '/' || c == '_' || c == '-' || c == '+'; };
  const bool plain = !name.empty() && name[0] >= 'A' && name[0] <= 'Z' && std::ranges::all_of(name, allowed);
  cctz::time_zone zone;
  if (plain && cctz::load_time_zone(std::string(name), &zone)) return zone;
  return Invalid("the time zone {} is unknown: use a name such as Asia/Tokyo, or an offset such as GMT+09:00",
                 Quoted(name));
}

std::optional<int64_t> ParseIsoMicrosIn(std::string_view text, const cctz::time_zone& zone) {
  Scanner in(text);
  Fields fields;
  const bool has_date = in.Number(4, 4, fields.year) && in.Take('-') && in.Number(1, 2, fields.month) && in.Take('-') &&
                        in.Number(1, 2, fields.day);
  if (!has_date) return std::nullopt;
  if ((in.Take(' ') || in.Take("T")) && !ReadIsoTime(in, fields)) return std::nullopt;
  return in.done() ? ToEpochMicros(fields, zone) : std::nullopt;
}

Result<DatePattern> DatePattern::Parse(std::string_view pattern) {
  DatePattern parsed;
  bool quoted = false;
  while (!pattern.empty()) {
    const char c = pattern.front();
    size_t width = 1;
    if (pattern.starts_with("''")) {
      parsed.tokens_.push_back({.literal = "'"});
      width = 2;
    } else if (c == '\'') {
      quoted = !quoted;
    } else if (quoted || !IsLetter(c)) {
      parsed.tokens_.push_back({.literal = std::string(1, c)});
    } else {
      width = std::min(pattern.find_first_not_of(c), pattern.size());
      TAMP_TRY(CheckLetter(c, width));
      parsed.tokens_.push_back({.letter = c == 'Y' ? 'y' : c, .width = static_cast<int>(width)});
    }
    pattern.remove_prefix(width);
  }
  if (quoted) return Invalid("the pattern has a quote that is never closed");
  const auto uses = [&](std::string_view letters) {
    return std::ranges::any_of(
        parsed.tokens_, [&](const Token& token) { return letters.find(token.letter) != std::string_view::npos; });
  };
  // Both slips are common, and would store other times than were meant.
  if (uses("D") && uses("Md")) return Invalid("D is the day of the year: write dd for the day of the month");
  if (uses("hK") && !uses("a")) return Invalid("h and K count 12 hours and need an a for AM or PM: write HH for 24");
  return parsed;
}

bool DatePattern::SortsLikeTime() const {
  size_t reached = 0;
  for (const Token& token : tokens_) {
    const size_t rank = std::string_view("yMdHmsS").find(token.letter);
    if (rank == std::string_view::npos) continue;
    if (rank < reached) return false;
    reached = rank;
  }
  return true;
}

std::optional<Instant> DatePattern::Read(std::string_view text, const cctz::time_zone& zone) const {
  Scanner in(text);
  Fields fields;
  for (size_t i = 0; i < tokens_.size(); ++i) {
    const bool packed = (i > 0 && IsNumeric(tokens_[i - 1])) || (i + 1 < tokens_.size() && IsNumeric(tokens_[i + 1]));
    if (!ReadToken(in, tokens_[i], packed, fields)) return std::nullopt;
  }
  const std::optional<int64_t> micros = in.done() ? ToEpochMicros(fields, zone) : std::nullopt;
  if (!micros) return std::nullopt;
  return FromEpochMs(FloorTo(*micros, 1000) / 1000);
}

std::string DatePattern::Write(Instant time, const cctz::time_zone& zone) const {
  const auto local = zone.lookup(std::chrono::floor<std::chrono::seconds>(time));
  const int64_t ms = (EpochMs(time) % 1000 + 1000) % 1000;
  std::string text;
  for (const Token& token : tokens_) text += WriteToken(token, local, ms);
  return text;
}

}  // namespace tamp
