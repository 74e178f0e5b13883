#include "common/columnar/value_parser.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "common/base/json.h"
#include "common/base/text.h"
#include "common/model/time_format.h"

namespace tamp {
namespace {

bool AllDigits(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; });
}

struct NumberParts {
  bool negative = false;
  std::string_view whole;
  std::string_view fraction;
  int64_t exponent = 0;
};

std::optional<NumberParts> SplitNumber(std::string_view text) {
  NumberParts parts{.negative = text.starts_with('-')};
  if (parts.negative || text.starts_with('+')) text.remove_prefix(1);
  if (const size_t mark = text.find_first_of("eE"); mark != std::string_view::npos) {
    const std::optional<int64_t> exponent = ParseInteger(text.substr(mark + 1));
    if (!exponent || !std::in_range<int32_t>(*exponent)) return std::nullopt;
    parts.exponent = *exponent;
    text = text.substr(0, mark);
  }
  const size_t point = text.find('.');
  parts.whole = text.substr(0, point);
  if (point != std::string_view::npos) parts.fraction = text.substr(point + 1);
  const bool has_digit = !parts.whole.empty() || !parts.fraction.empty();
  if (!has_digit || !AllDigits(parts.whole) || !AllDigits(parts.fraction)) return std::nullopt;
  return parts;
}

enum class Fit : uint8_t { kExact, kNotANumber, kLosesDigits, kTooLarge };

Fit ScaleNumber(std::string_view text, int32_t precision, int32_t scale, __int128_t& value) {
  const std::optional<NumberParts> parts = SplitNumber(text);
  if (!parts) return Fit::kNotANumber;
  const std::string all_digits = std::string(parts->whole).append(parts->fraction);
  value = 0;
  const size_t first = all_digits.find_first_not_of('0');
  if (first == std::string::npos) return Fit::kExact;
  const auto end = static_cast<int64_t>(all_digits.find_last_not_of('0') + 1);
  const std::string_view digits = std::string_view(all_digits).substr(first, end - first);
  const int64_t zeros = std::ssize(parts->whole) - end + parts->exponent + scale;
  if (zeros < 0) return Fit::kLosesDigits;
  if (std::ssize(digits) + zeros > precision) return Fit::kTooLarge;
  for (const char digit : digits) value = value * 10 + (digit - '0');
  for (int64_t i = 0; i < zeros; ++i) value *= 10;
  if (parts->negative) value = -value;
  return Fit::kExact;
}

template <typename T>
Result<T> ParseWhole(std::string_view text, std::string_view type) {
  if (const std::optional<int64_t> plain = ParseInteger(text); plain && std::in_range<T>(*plain)) {
    return static_cast<T>(*plain);
  }
  __int128_t value = 0;
  const Fit fit = ScaleNumber(Trim(text), 38, 0, value);
  if (fit == Fit::kNotANumber) return Invalid("is not a number");
  if (fit == Fit::kLosesDigits) return Invalid("has a fraction, which {} cannot hold", type);
  if (fit == Fit::kTooLarge || value != static_cast<T>(value)) return Invalid("is outside the range of {}", type);
  return static_cast<T>(value);
}

template <typename T>
Result<T> ParseFloating(std::string_view text, std::string_view type) {
  text = Trim(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc::invalid_argument || end != text.data() + text.size()) return Invalid("is not a number");
  if (error != std::errc()) return Invalid("is outside the range of {}", type);
  return value == 0 ? T{0} : value;
}

// Keeps each number's own digits, which a parsed document would round.
class ListCollector final : public nlohmann::json_sax<Json> {
 public:
  bool null() override { return Add(std::nullopt); }
  bool boolean(bool value) override { return Add(value ? "true" : "false"); }
  bool number_integer(number_integer_t value) override { return Add(std::to_string(value)); }
  bool number_unsigned(number_unsigned_t value) override { return Add(std::to_string(value)); }
  bool number_float(number_float_t /*value*/, const string_t& text) override { return Add(text); }
  bool string(string_t& value) override { return Add(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return false; }
  bool key(string_t& /*name*/) override { return false; }
  bool end_object() override { return false; }
  bool start_array(size_t /*size*/) override { return !std::exchange(started_, true); }
  bool end_array() override { return true; }
  bool parse_error(size_t /*at*/, const std::string& /*token*/, const Json::exception& /*error*/) override {
    return false;
  }

  std::vector<std::optional<std::string>> Take() { return std::move(elements_); }

 private:
  bool Add(std::optional<std::string> element) {
    elements_.push_back(std::move(element));
    return started_;
  }

  bool started_ = false;
  std::vector<std::optional<std::string>> elements_;
};

}  // namespace

bool IsNumber(std::string_view text) { return SplitNumber(text).has_value(); }

Result<__int128_t> ParseDecimal(std::string_view text, int32_t precision, int32_t scale) {
  __int128_t value = 0;
  const Fit fit = ScaleNumber(Trim(text), precision, scale, value);
  if (fit == Fit::kNotANumber) return Invalid("is not a number");
  if (fit == Fit::kLosesDigits) return Invalid("has more than the column's {} digits after the point", scale);
  if (fit == Fit::kTooLarge) return Invalid("has more than the column's {} digits before the point", precision - scale);
  return value;
}

Result<int32_t> ParseInt(std::string_view text) { return ParseWhole<int32_t>(text, "INT"); }
Result<int64_t> ParseLong(std::string_view text) { return ParseWhole<int64_t>(text, "LONG"); }
Result<float> ParseFloat(std::string_view text) { return ParseFloating<float>(text, "FLOAT"); }
Result<double> ParseDouble(std::string_view text) { return ParseFloating<double>(text, "DOUBLE"); }

Result<bool> ParseTruth(std::string_view text) {
  const std::string word = ToLower(Trim(text));
  // A spreadsheet saves its booleans in its user's language.
  for (const std::string_view yes :
       {"true", "1", "t", "yes", "y", "on", "1.0", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"}) {
    if (word == yes) return true;
  }
  for (const std::string_view no : {"false", "0", "f", "no", "n", "off", "0.0", "falsch", "faux", "falso", "onwaar"}) {
    if (word == no) return false;
  }
  return Invalid("is neither true nor false");
}

Result<int64_t> ParseTimestamp(std::string_view text) {
  text = Trim(text);
  if (const std::optional<int64_t> micros = ParseIsoMicros(text)) return *micros;
  __int128_t micros = 0;
  const Fit fit = ScaleNumber(text, 38, 3, micros);
  if (fit == Fit::kExact && micros == static_cast<int64_t>(micros)) return static_cast<int64_t>(micros);
  if (fit != Fit::kNotANumber) return Invalid("does not fit a TIMESTAMP, where a number is epoch milliseconds");
  return Invalid("is not a timestamp: write epoch milliseconds, or a date and time such as 2026-03-01 14:30:00");
}

Result<std::string> ParseHex(std::string_view text) {
  text = Trim(text);
  if (text.starts_with("0x") || text.starts_with("\\x")) text.remove_prefix(2);
  std::string bytes;
  for (; text.size() >= 2; text.remove_prefix(2)) {
    unsigned char byte = 0;
    if (const char* digits = &text.front(); std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) break;
    bytes += static_cast<char>(byte);
  }
  if (!text.empty()) return Invalid("is not hexadecimal, with two digits for each byte");
  return bytes;
}

Result<std::string> ParseUuid(std::string_view text) {
  std::string uuid = ToLower(Trim(text));
  const bool bare = uuid.size() == 32;
  bool valid = bare || uuid.size() == 36;
  for (const size_t dash : {8, 13, 18, 23}) {
    if (bare) uuid.insert(dash, "-");
    valid = valid && uuid[dash] == '-';
  }
  const auto is_hex = [](char c) { return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f'); };
  if (!valid || std::ranges::count_if(uuid, is_hex) != 32) return Invalid("is not a UUID");
  return uuid;
}

// The parser takes a NUL for the end of the text.
bool IsJson(std::string_view text) { return text.find('\0') == std::string_view::npos && Json::accept(text); }

std::optional<std::vector<std::optional<std::string>>> ParseJsonList(std::string_view text) {
  ListCollector collector;
  if (!text.starts_with('[') || !text.ends_with(']') || text.find('\0') != std::string_view::npos) return std::nullopt;
  if (!Json::sax_parse(text, &collector)) return std::nullopt;
  return collector.Take();
}

}  // namespace tamp
