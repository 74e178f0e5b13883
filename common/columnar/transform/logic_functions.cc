#include <arrow/array/array_primitive.h>
#include <arrow/array/concatenate.h>
#include <arrow/compute/api_scalar.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <array>
#include <compare>

#include "common/base/text.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/transform/coerce.h"
#include "common/columnar/transform/functions.h"
#include "common/columnar/value_parser.h"
#include "common/columnar/value_text.h"
#include "common/model/expression_functions.h"

namespace tamp::transform {
namespace {

struct Comparison {
  Function function;
  const char* kernel;
  bool (*holds)(std::partial_ordering order);
};
constexpr auto kComparisons = std::to_array<Comparison>({
    {Function::kEqual, "equal", std::is_eq},
    {Function::kNotEqual, "not_equal", std::is_neq},
    {Function::kLess, "less", std::is_lt},
    {Function::kLessOrEqual, "less_equal", std::is_lteq},
    {Function::kGreater, "greater", std::is_gt},
    {Function::kGreaterOrEqual, "greater_equal", std::is_gteq},
});

Result<Value> AsTruths(const Value& value, Budget& budget) {
  return AsField(value, {.type = DataType::kBoolean}, budget);
}

// By their digits where possible, so that long integers and decimals are told apart. Nothing if one is no number.
std::optional<std::partial_ordering> OrderOfNumbers(std::string_view a, std::string_view b) {
  const std::optional<Number> left = NumberOfText(a);
  const std::optional<Number> right = NumberOfText(b);
  if (!left || !right) return std::nullopt;
  if (left->whole && right->whole) return *left->whole <=> *right->whole;
  if (left->real != right->real) return left->real <=> right->real;
  for (const int32_t scale : {0, 18, 37}) {
    const Result<__int128_t> exact_left = ParseDecimal(a, 38, scale);
    const Result<__int128_t> exact_right = ParseDecimal(b, 38, scale);
    if (exact_left.ok() && exact_right.ok()) return *exact_left <=> *exact_right;
  }
  return std::partial_ordering::equivalent;
}

// As numbers where both are, and otherwise as text.
Result<Value> CompareEach(const Comparison& comparison, const std::array<Value, 2>& sides, Budget& budget) {
  std::array<std::string, 2> scratch;
  return MapRows(sides, arrow::boolean(), Sort::kOther, budget, [&](int64_t row) {
    const std::string_view a = ValueText(*sides[0].array, sides[0].Index(row), scratch[0]);
    const std::string_view b = ValueText(*sides[1].array, sides[1].Index(row), scratch[1]);
    return Cell(comparison.holds(OrderOfNumbers(a, b).value_or(a <=> b)));
  });
}

bool IsNumeric(const Value& value) {
  return value.sort == Sort::kNumber || arrow::is_numeric(value.type()) || arrow::is_decimal(value.type());
}

// The type of one side, if the other has to be read as that.
std::optional<DataType> RulingType(const std::array<Value, 2>& sides) {
  for (const Value& side : sides) {
    if (HoldsInstants(side)) return DataType::kTimestamp;
    if (side.type() == arrow::Type::BOOL) return DataType::kBoolean;
    if (side.type() == arrow::Type::BINARY && side.sort == Sort::kOther) return DataType::kBytes;
  }
  return std::nullopt;
}

Result<Value> Compare(const Comparison& comparison, std::array<Value, 2> sides, Budget& budget) {
  const std::optional<DataType> type = RulingType(sides);
  const bool numeric = !type && std::ranges::any_of(sides, IsNumeric);
  const bool loose = !type && !numeric && sides[0].sort == Sort::kLoose && sides[1].sort == Sort::kLoose;
  for (Value& side : sides) {
    TAMP_ASSIGN(side, type      ? AsField(side, {.type = *type}, budget)
                      : numeric ? AsNumbers(side, budget)
                                : AsTexts(side, budget));
  }
  const bool spelled = sides[0].type() == arrow::Type::STRING || sides[1].type() == arrow::Type::STRING;
  if (loose || (numeric && spelled)) return CompareEach(comparison, sides, budget);
  Result<Value> result = Compute(comparison.kernel, sides, Sort::kOther);
  // Arrow will not compare a double with an integer that no double holds.
  return result.ok() || !numeric ? std::move(result) : CompareEach(comparison, sides, budget);
}

// A term that settles the answer hides the faults of the others, whichever comes first.
Result<Value> Connect(const char* kernel, const Value& a, const Value& b) {
  TAMP_ASSIGN(Value result, Compute(kernel, std::array{a, b}, Sort::kOther));
  std::erase_if(result.faults, [&](const auto& fault) { return !result.IsNull(fault.first); });
  return result;
}

Result<Value> ConnectAll(const char* kernel, std::span<const Value> terms, Budget& budget) {
  TAMP_ASSIGN(Value result, AsTruths(terms.front(), budget));
  for (const Value& term : terms.subspan(1)) {
    TAMP_ASSIGN(const Value truths, AsTruths(term, budget));
    TAMP_ASSIGN(result, Connect(kernel, result, truths));
  }
  return result;
}

Result<Value> IsAmongConstants(const Value& value, std::span<const Value> list) {
  arrow::ArrayVector constants;
  for (const Value& entry : list) constants.push_back(entry.array);
  TAMP_ASSIGN(const ArrayPtr set, FromArrow(arrow::Concatenate(constants)));
  const arrow::compute::SetLookupOptions options(set, arrow::compute::SetLookupOptions::INCONCLUSIVE);
  return Compute("is_in", {&value, 1}, Sort::kOther, &options);
}

Result<Value> IsAmong(Value value, std::span<const Value> list, Budget& budget) {
  const auto all_are = [&](Sort sort, arrow::Type::type type) {
    return std::ranges::all_of(list, [&](const Value& entry) {
      return entry.sort == sort && entry.type() == type && entry.array->length() == 1 && entry.faults.empty();
    });
  };
  const bool is_text = value.type() == arrow::Type::STRING;
  if (is_text && !IsNumeric(value) && all_are(Sort::kText, arrow::Type::STRING)) return IsAmongConstants(value, list);
  if ((is_text || IsNumeric(value)) && all_are(Sort::kNumber, arrow::Type::INT64)) {
    TAMP_ASSIGN(value, AsNumbers(value, budget));
    if (value.type() == arrow::Type::INT64) return IsAmongConstants(value, list);
  }
  std::optional<Value> found;
  for (const Value& entry : list) {
    Budget passing = budget;  // What one comparison makes is gone before the next.
    TAMP_ASSIGN(const Value equal, Compare(kComparisons.front(), {value, entry}, passing));
    TAMP_ASSIGN(found, found ? Connect("or_kleene", *found, equal) : equal);
  }
  return std::move(*found);
}

Result<Value> ChooseCase(std::span<const Value> arguments, Budget& budget) {
  std::vector<Value> conditions;
  std::vector<Value> options;
  for (size_t i = 0; i + 1 < arguments.size(); i += 2) {
    TAMP_ASSIGN(conditions.emplace_back(), AsTruths(arguments[i], budget));
    options.push_back(arguments[i + 1]);
  }
  options.push_back(arguments.back());
  std::vector<int32_t> choices(RowsOf(arguments));
  Faults undecided;
  for (int64_t row = 0; row < std::ssize(choices); ++row) {
    for (const Value& condition : conditions) {
      const int64_t index = condition.Index(row);
      if (condition.IsFaulty(row)) undecided.try_emplace(row, condition.faults.at(index));
      if (!condition.IsNull(row) && static_cast<const arrow::BooleanArray&>(*condition.array).Value(index)) break;
      ++choices[row];
    }
  }
  TAMP_ASSIGN(Value result, Choose(options, choices, budget));
  undecided.merge(result.faults);
  result.faults = std::move(undecided);
  return result;
}

Result<Value> CastValue(Value value, std::string_view type_name, Budget& budget) {
  using enum DataType;
  // In the order of CastType.
  constexpr std::array kTypes{kInt, kLong, kFloat, kDouble, kBoolean, kTimestamp, kString};
  TAMP_ASSIGN(const CastType cast, ParseCastType(type_name));
  const DataType type = kTypes[static_cast<size_t>(cast)];
  if (type == kInt || type == kLong) {
    TAMP_ASSIGN(value, AsLongs(value, budget));
  } else if (type == kFloat || type == kDouble) {
    TAMP_ASSIGN(value, AsNumbers(value, budget));
  }
  TAMP_ASSIGN(value, AsField(std::move(value), {.type = type}, budget));
  return Operand(std::move(value), budget);
}

}  // namespace

Result<Value> CallLogic(const Expression& call, std::span<const Value> arguments, Budget& budget) {
  switch (call.function) {
    case Function::kAnd:
      return ConnectAll("and_kleene", arguments, budget);
    case Function::kOr:
      return ConnectAll("or_kleene", arguments, budget);
    case Function::kNot: {
      TAMP_ASSIGN(const Value truths, AsTruths(arguments[0], budget));
      return Compute("invert", {&truths, 1}, Sort::kOther);
    }
    case Function::kIsNull:
      return Compute("is_null", arguments, Sort::kOther);
    case Function::kCase:
      return ChooseCase(arguments, budget);
    case Function::kCoalesce:
      return Coalesce(arguments, budget);
    case Function::kIn:
      return IsAmong(arguments[0], arguments.subspan(1), budget);
    case Function::kCast:
      return CastValue(arguments[0], call.arguments[1].text, budget);
    default:
      return Compare(*std::ranges::find(kComparisons, call.function, &Comparison::function),
                     {arguments[0], arguments[1]}, budget);
  }
}

}  // namespace tamp::transform
