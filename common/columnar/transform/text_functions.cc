#include <arrow/compute/api_scalar.h>

#include <algorithm>
#include <array>

#include "common/base/text.h"
#include "common/columnar/transform/coerce.h"
#include "common/columnar/transform/functions.h"
#include "common/columnar/value_text.h"

namespace tamp::transform {
namespace {

constexpr auto kTextKernels = std::to_array<std::pair<Function, const char*>>({
    {Function::kUpper, "utf8_upper"},
    {Function::kLower, "utf8_lower"},
    {Function::kTrim, "utf8_trim_whitespace"},
    {Function::kLeftTrim, "utf8_ltrim_whitespace"},
    {Function::kRightTrim, "utf8_rtrim_whitespace"},
    {Function::kReverse, "utf8_reverse"},
});

bool StartsCharacter(char byte) { return (byte & 0xc0) != 0x80; }
int64_t CharactersIn(std::string_view text) { return std::ranges::count_if(text, StartsCharacter); }

// The bytes of its first `characters`.
size_t OffsetOf(std::string_view text, int64_t characters) {
  for (size_t i = 0; i < text.size(); ++i) {
    if (StartsCharacter(text[i]) && characters-- <= 0) return i;
  }
  return text.size();
}

Result<Cell> Substring(std::string_view text, int64_t begin, int64_t end) {
  if (begin < 0 || end < -1) return Invalid("positions count from 0, and cannot be {}", std::min(begin, end));
  if (end != -1) text = text.substr(0, OffsetOf(text, end));
  return Cell(std::string(text.substr(OffsetOf(text, begin))));
}

// `room` is a copy: it is asked before the text is made, and the text is paid for afterwards.
Result<Cell> Replaced(std::string_view text, std::string_view from, std::string_view to, Budget room) {
  std::string result;
  for (size_t at = 0; !from.empty() && (at = text.find(from)) != std::string_view::npos;) {
    TAMP_TRY(room.Spend(static_cast<int64_t>(at + to.size())));
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return Cell(result.append(text));
}

Result<Cell> Padded(std::string_view text, int64_t size, std::string_view pad, bool left, Budget room) {
  const int64_t missing = std::max<int64_t>(size, 0) - CharactersIn(text);
  if (missing <= 0) return Cell(std::string(text));
  if (pad.empty()) pad = " ";
  TAMP_TRY(room.Spend(missing));
  const int64_t each = CharactersIn(pad);
  std::string padding;
  for (int64_t i = 0; i < missing / each; ++i) padding += pad;
  padding += pad.substr(0, OffsetOf(pad, missing % each));
  return Cell(left ? padding.append(text) : std::string(text) + padding);
}

// As in Pinot, separators in a row count as one.
template <typename Take>
void ForEachPart(std::string_view text, std::string_view separator, const Take& take) {
  while (!text.empty()) {
    const size_t end = separator.empty() ? text.size() : std::min(text.find(separator), text.size());
    if (end > 0) take(text.substr(0, end));
    text.remove_prefix(std::min(end + separator.size(), text.size()));
  }
}

Cell PartsAsJson(std::string_view text, std::string_view separator) {
  std::string list = "[";
  ForEachPart(text, separator, [&](std::string_view part) {
    if (list.size() > 1) list += ',';
    AppendJsonString(part, list);
  });
  return list + "]";
}

Cell PartAt(std::string_view text, std::string_view separator, int64_t index) {
  if (index < 0) ForEachPart(text, separator, [&](std::string_view) { ++index; });
  Cell found;
  int64_t position = 0;
  ForEachPart(text, separator, [&](std::string_view part) {
    if (position++ == index) found = std::string(part);
  });
  return found;
}

bool TakesInteger(Function function, size_t argument) {
  if (function == Function::kSubstr) return argument > 0;
  if (function == Function::kSplitPart) return argument == 2;
  return argument == 1 && (function == Function::kLeftPad || function == Function::kRightPad);
}

Result<Cell> TextOfRow(Function function, std::span<const Value> values, int64_t row, const Budget& budget) {
  const auto text = [&](size_t argument) { return TextAt(values[argument], row); };
  const auto integer = [&](size_t argument) { return LongAt(values[argument], row); };
  switch (function) {
    case Function::kSubstr:
      return Substring(text(0), integer(1), values.size() == 3 ? integer(2) : -1);
    case Function::kConcat:
      return Cell(std::string(text(0)).append(values.size() == 3 ? text(2) : "").append(text(1)));
    case Function::kReplace:
      return Replaced(text(0), text(1), text(2), budget);
    case Function::kStartsWith:
      return Cell(text(0).starts_with(text(1)));
    case Function::kEndsWith:
      return Cell(text(0).ends_with(text(1)));
    case Function::kContains:
      return Cell(text(0).find(text(1)) != std::string_view::npos);
    case Function::kStrpos: {
      const size_t at = text(0).find(text(1));
      return Cell(at == std::string_view::npos ? int64_t{-1} : CharactersIn(text(0).substr(0, at)));
    }
    case Function::kSplit:
      return PartsAsJson(text(0), text(1));
    case Function::kSplitPart:
      return PartAt(text(0), text(1), integer(2));
    default:
      return Padded(text(0), integer(1), text(2), function == Function::kLeftPad, budget);
  }
}

std::pair<std::shared_ptr<arrow::DataType>, Sort> ResultTypeOf(Function function) {
  if (function == Function::kStrpos) return {arrow::int64(), Sort::kNumber};
  const bool tests =
      function == Function::kStartsWith || function == Function::kEndsWith || function == Function::kContains;
  if (tests) return {arrow::boolean(), Sort::kOther};
  return {arrow::utf8(), function == Function::kSplit ? Sort::kLoose : Sort::kText};
}

}  // namespace

Result<Value> CallText(const Expression& call, std::span<const Value> arguments, Budget& budget) {
  const Function function = call.function;
  std::vector<Value> values;
  for (const Value& argument : arguments) {
    const bool integer = TakesInteger(function, values.size());
    TAMP_ASSIGN(values.emplace_back(), integer ? AsLongs(argument, budget) : AsTexts(argument, budget));
  }
  for (const auto& [each, kernel] : kTextKernels) {
    if (each != function) continue;
    TAMP_TRY(budget.Spend(BytesOf(values[0])));
    return Compute(kernel, values, Sort::kText);
  }
  if (function == Function::kLength) {
    TAMP_ASSIGN(Value lengths, Compute("utf8_length", values, Sort::kNumber));
    return Operand(std::move(lengths), budget);
  }
  if (function == Function::kLike || function == Function::kRegexpLike) {
    const arrow::compute::MatchSubstringOptions options(call.arguments[1].text);
    const char* kernel = function == Function::kLike ? "match_like" : "match_substring_regex";
    return Compute(kernel, {values.data(), 1}, Sort::kOther, &options).In(call.text);
  }
  const auto [type, sort] = ResultTypeOf(function);
  return MapRows(values, type, sort, budget, [&](int64_t row) { return TextOfRow(function, values, row, budget); });
}

}  // namespace tamp::transform
