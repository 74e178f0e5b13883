#include "cli/init/written_values.h"

#include <array>
#include <charconv>

#include "common/base/text.h"
#include "common/columnar/csv/spelling.h"
#include "common/columnar/value_parser.h"
#include "common/columnar/value_text.h"
#include "common/model/time_format.h"

namespace tamp::init {
namespace {

constexpr std::string_view kDecimalDigits = "0123456789";
constexpr size_t kNowhere = std::string_view::npos;

// 0.0120 is 0.12 times ten to the power of -1.
struct Significand {
  std::string digits;
  int64_t exponent = 0;

  bool operator==(const Significand&) const = default;
};

Significand SignificandOf(std::string_view number) {
  if (number.starts_with('-') || number.starts_with('+')) number.remove_prefix(1);
  const size_t mark = number.find_first_of("eE");
  std::string digits(number.substr(0, mark));
  const size_t point = std::min(digits.find('.'), digits.size());
  digits.erase(point, 1);
  const size_t first = digits.find_first_not_of('0');
  if (first == kNowhere) return {};
  const int64_t shift = mark == kNowhere ? 0 : ParseInteger(number.substr(mark + 1)).value_or(0);
  return {digits.substr(first, digits.find_last_not_of('0') + 1 - first),
          static_cast<int64_t>(point) - static_cast<int64_t>(first) + shift};
}

bool SurvivesDouble(std::string_view number, const Significand& written) {
  const Result<double> value = ParseDouble(number);
  if (!value.ok()) return false;
  std::array<char, 32> text{};
  const char* end = std::to_chars(text.begin(), text.end(), *value, std::chars_format::scientific).ptr;
  return SignificandOf({text.data(), end}) == written;
}

// Why a text that parses as a number is more likely a code, whose spelling a number would lose.
std::optional<std::string_view> SignOfCode(std::string_view text, std::string_view plain) {
  if (plain.starts_with('-') || plain.starts_with('+')) plain.remove_prefix(1);
  const bool point = plain.find('.') != kNowhere;
  if (plain.size() > 1 && plain[0] == '0' && kDecimalDigits.find(plain[1]) != kNowhere) return "has a leading zero";
  if (text.starts_with('+') && !point) return "has a plus sign, as a telephone number does";
  if (plain.ends_with('.')) return "ends in a point";
  if (!point && plain.find_first_of("eE") != kNowhere && plain.find_first_of("+-") == kNowhere) return "may be a code";
  if (plain.find_first_not_of(kDecimalDigits) == kNowhere &&
      !ParseInteger(text.starts_with('-') ? "-" + std::string(plain) : std::string(plain))) {
    return "is too long for a LONG";
  }
  return std::nullopt;
}

bool Doubt(std::string_view text, std::string_view reason, ColumnFacts& facts) {
  if (facts.doubt.empty()) facts.doubt = fmt::format("{} {}", QuotedBytes(text), reason);
  return false;
}

// Each of these is false, and adds nothing but a doubt, if the text is no such value. They follow csv::CellColumn.
bool TryNumber(std::string_view text, std::optional<char> mark, ColumnFacts& facts) {
  std::optional<std::string> plain;
  bool by_convention = false;
  if (IsNumber(text) && (mark != ',' || text.find('.') == kNowhere)) {
    plain = text;
  } else {
    const std::optional<std::string> with_point = csv::PlainNumber(text, '.');
    const std::optional<std::string> with_comma = csv::PlainNumber(text, ',');
    if (!with_point && !with_comma) return false;
    plain = mark == ',' ? with_comma : with_point;
    by_convention = with_point != with_comma;
    if (!plain || (!mark && by_convention)) {
      return Doubt(text, "depends on the decimal separator: set recordReader.prop.decimalSeparator to '.' or ','",
                   facts);
    }
  }
  if (const auto sign = SignOfCode(text, *plain)) return Doubt(text, *sign, facts);
  facts.respelled = facts.respelled || *plain != text;
  facts.by_convention = facts.by_convention || by_convention;
  AddNumeral(*plain, facts);
  return true;
}

bool TryIsoTime(std::string_view text, ColumnFacts& facts) {
  const std::optional<int64_t> micros = ParseIsoMicros(text);
  if (!micros) return false;
  facts.seen.Add(text.find_first_of(" Tt") == kNowhere ? Kind::kDate : Kind::kTimestamp);
  facts.micros.Add(*micros);
  facts.written_times = true;
  if (const size_t point = text.find_first_of(".,"); point != kNowhere) {
    const std::string_view rest = text.substr(point + 1);
    const std::string_view fraction = rest.substr(0, rest.find_first_not_of(kDecimalDigits));
    facts.finer_than_micros = facts.finer_than_micros || fraction.find_first_not_of('0', 6) != kNowhere;
  }
  return true;
}

bool TrySpelledTime(std::string_view text, const CellConventions& conventions, ColumnFacts& facts) {
  constexpr size_t kLongestTime = 64;
  if (text.size() > kLongestTime || text.find_first_of(kDecimalDigits) == kNowhere) return false;
  const auto day_first = csv::IsoDate(text, csv::DateOrder::kDayFirst, conventions.short_years);
  const auto month_first = csv::IsoDate(text, csv::DateOrder::kMonthFirst, conventions.short_years);
  std::optional<std::string> chosen = day_first ? day_first : month_first;
  if (!chosen) {
    if (!facts.doubt.empty() || !csv::HasShortYear(text)) return false;
    return Doubt(
        text,
        "may be a date with a year of two digits: if that comes last, set recordReader.prop.dateOrder to DMY or MDY",
        facts);
  }
  if (day_first != month_first && conventions.date_order) {
    chosen = conventions.date_order == csv::DateOrder::kDayFirst ? day_first : month_first;
    facts.by_convention = true;
  } else if (day_first != month_first && day_first && month_first) {
    return Doubt(
        text, fmt::format("could be {} or {}: set recordReader.prop.dateOrder to DMY or MDY", *day_first, *month_first),
        facts);
  }
  if (!chosen) return Doubt(text, "has its day and month in another order than the other dates", facts);
  facts.respelled = true;
  return TryIsoTime(*chosen, facts);
}

bool TryWord(std::string_view text, ColumnFacts& facts) {
  constexpr size_t kLongestWord = 10;
  if (text.size() > kLongestWord) return false;
  for (const std::string_view word : {"NaN", "nan", "Infinity", "-Infinity", "inf", "-inf", "Inf", "-Inf"}) {
    if (text != word) continue;
    facts.seen.Add(Kind::kNumeral);
    facts.non_finite = true;
    return true;
  }
  const Result<bool> truth = ParseTruth(text);
  if (!truth.ok() || IsNumber(text)) return false;
  facts.seen.Add(Kind::kBoolean);
  (*truth ? facts.seen_true : facts.seen_false) = true;
  facts.plain_booleans = facts.plain_booleans && ParseBoolean(text).has_value();
  return true;
}

void AddText(std::string_view text, ColumnFacts& facts) {
  facts.seen.Add(Kind::kText);
  if (facts.text_values++ == 0) facts.first_text = QuotedBytes(text);
}

void AddScalar(std::string_view text, const CellConventions& conventions, ColumnFacts& facts) {
  // Trying every spelling is slow, and can neither change nor explain a column that is plainly text.
  constexpr int64_t kPlainlyText = 1000;
  if (facts.text_values > facts.typed_values + kPlainlyText) return;
  // Spaces that are left were quoted, so they are meant.
  const bool typed =
      Trim(text) == text && (TryNumber(text, conventions.decimal_mark, facts) || TryIsoTime(text, facts) ||
                             TryWord(text, facts) || TrySpelledTime(text, conventions, facts));
  if (typed) {
    ++facts.typed_values;
  } else {
    AddText(text, facts);
  }
}

// Joining the pieces gives the cell back, and none of them reads like a part of a sentence.
bool AreListElements(const std::vector<std::string>& pieces) {
  constexpr size_t kLongestElement = 100;
  constexpr int64_t kMostSpaces = 3;
  return std::ranges::all_of(pieces, [](const std::string& piece) {
    return !piece.empty() && Trim(piece) == piece && piece.size() <= kLongestElement &&
           std::ranges::count(piece, ' ') <= kMostSpaces && piece.find_first_of("=&\n") == kNowhere;
  });
}

}  // namespace

void AddInteger(int64_t value, ColumnFacts& facts) {
  facts.integers.Add(value);
  facts.compact_dates = facts.compact_dates && csv::IsCompactDate(std::to_string(value));
}

void AddNumeral(std::string_view plain, ColumnFacts& facts) {
  if (const std::optional<int64_t> integer = ParseInteger(plain)) {
    facts.seen.Add(Kind::kLong);
    AddInteger(*integer, facts);
    return;
  }
  constexpr int64_t kPastAnyDecimal = 1000;
  const Significand written = SignificandOf(plain);
  const auto count = [&](int64_t digits) {
    return static_cast<int32_t>(std::clamp<int64_t>(digits, 0, kPastAnyDecimal));
  };
  facts.seen.Add(plain.find_first_of(".eE") == kNowhere ? Kind::kDecimal : Kind::kNumeral);
  facts.whole_digits = std::max(facts.whole_digits, count(written.exponent));
  facts.scale = std::max(facts.scale, count(std::ssize(written.digits) - written.exponent));
  facts.beyond_double = facts.beyond_double || !SurvivesDouble(plain, written);
}

void AddString(std::string_view text, ColumnFacts& facts) {
  if (facts.seen.HasAny({Kind::kText}) || !TryIsoTime(text, facts)) facts.seen.Add(Kind::kText);
}

void AddFolderValue(std::string_view text, ColumnFacts& facts) {
  facts.single_values = true;
  if (IsNumber(text) || ParseIsoMicros(text) || ParseBoolean(text)) {
    AddScalar(text, {}, facts);
  } else {
    AddText(text, facts);
  }
}

void AddCell(std::string_view text, const CellConventions& conventions, ColumnFacts& facts) {
  // In a column that is not text, the reader takes "" for a missing value.
  if (text.empty()) return;
  ++facts.filled_rows;
  if (const auto elements = conventions.list_delimiter ? ParseJsonList(text) : std::nullopt) {
    ++facts.written_lists;
    const bool has_strings = text.find('"') != kNowhere;
    for (const std::optional<std::string>& element : *elements) {
      if (!element) continue;
      if (has_strings) {
        AddString(*element, facts);
      } else {
        AddScalar(*element, {}, facts);
      }
    }
    return;
  }
  if ((text.starts_with('{') || text.starts_with('[')) && IsJson(text)) {
    facts.seen.Add(Kind::kJsonText);
    return;
  }
  facts.single_values = true;
  if (!conventions.list_delimiter || text.find(*conventions.list_delimiter) == kNowhere) {
    AddScalar(text, conventions, facts);
    return;
  }
  const std::vector<std::string> pieces = Split(text, *conventions.list_delimiter);
  if (!AreListElements(pieces)) {
    facts.looks_like_prose = true;
    AddText(text, facts);
    return;
  }
  ++facts.written_lists;
  for (const std::string& piece : pieces) AddScalar(piece, {}, facts);
}

}  // namespace tamp::init
