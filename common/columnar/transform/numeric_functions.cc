#include <arrow/type.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "common/columnar/array_tools.h"
#include "common/columnar/transform/coerce.h"
#include "common/columnar/transform/functions.h"

namespace tamp::transform {
namespace {

// Integers stay exact, and anything else is a double. A function of one argument ignores `b`.
struct Operation {
  const char* whole_kernel;  // Arrow's, if it has one.
  const char* real_kernel;
  bool (*whole)(int64_t a, int64_t b,
                int64_t* result);  // True if there is no result. Null if it always gives a double.
  double (*real)(double a, double b);
};

constexpr Operation kSum{"add_checked", "add",
                         [](int64_t a, int64_t b, int64_t* result) { return __builtin_add_overflow(a, b, result); },
                         [](double a, double b) { return a + b; }};
constexpr Operation kDifference{
    "subtract_checked", "subtract",
    [](int64_t a, int64_t b, int64_t* result) { return __builtin_sub_overflow(a, b, result); },
    [](double a, double b) { return a - b; }};
constexpr Operation kProduct{"multiply_checked", "multiply",
                             [](int64_t a, int64_t b, int64_t* result) { return __builtin_mul_overflow(a, b, result); },
                             [](double a, double b) { return a * b; }};
constexpr Operation kRatio{nullptr, "divide", nullptr, [](double a, double b) { return a / b; }};
constexpr Operation kQuotient{"divide_checked", nullptr,
                              [](int64_t a, int64_t b, int64_t* result) {
                                if (b == 0 || (b == -1 && a == INT64_MIN)) return true;
                                *result = a / b;
                                return false;
                              },
                              [](double a, double b) { return std::trunc(a / b); }};
constexpr Operation kRemainder{nullptr, nullptr,
                               [](int64_t a, int64_t b, int64_t* result) {
                                 *result = b == 0 || b == -1 ? 0 : a % b;
                                 return b == 0;
                               },
                               [](double a, double b) { return std::fmod(a, b); }};
constexpr Operation kMagnitude{
    "abs_checked", "abs",
    [](int64_t a, int64_t /*b*/, int64_t* result) { return __builtin_mul_overflow(a, a < 0 ? -1 : 1, result); },
    [](double a, double /*b*/) { return std::abs(a); }};

constexpr bool Unchanged(int64_t a, int64_t /*b*/, int64_t* result) {
  *result = a;
  return false;
}
constexpr Operation kRoundDown{nullptr, "floor", Unchanged, [](double a, double /*b*/) { return std::floor(a); }};
constexpr Operation kRoundUp{nullptr, "ceil", Unchanged, [](double a, double /*b*/) { return std::ceil(a); }};

bool AllHave(std::span<const Value> values, arrow::Type::type type) {
  return std::ranges::all_of(values, [&](const Value& value) { return value.type() == type; });
}

// Fails where Arrow has no kernel for these types, or one row has no result.
Result<Value> ByKernel(const Operation& operation, std::vector<Value> numbers) {
  const bool whole = operation.whole != nullptr && AllHave(numbers, arrow::Type::INT64);
  const char* kernel = whole ? operation.whole_kernel : operation.real_kernel;
  if (kernel == nullptr) return Invalid("there is no kernel");
  for (Value& number : numbers) {
    if (number.type() == arrow::Type::STRING) return Invalid("the numbers are of several kinds");
    if (whole) continue;
    TAMP_ASSIGN(number.array, CastArray(number.array, arrow::float64()));
  }
  return Compute(kernel, numbers, Sort::kNumber);
}

Result<Value> Calculate(const Operation& operation, const std::vector<Value>& numbers, Budget& budget) {
  if (Result<Value> result = ByKernel(operation, numbers); result.ok()) return result;
  const Value& left = numbers.front();
  const Value& right = numbers.back();
  std::vector<int32_t> is_real(RowsOf(numbers));
  const auto whole = [&](int64_t row) -> Result<Cell> {
    const std::optional<int64_t> a = NumberAt(left, row).whole;
    const std::optional<int64_t> b = NumberAt(right, row).whole;
    if (!a || !b || operation.whole == nullptr) {
      is_real[row] = 1;
      return Cell();
    }
    if (int64_t result = 0; !operation.whole(*a, *b, &result)) return Cell(result);
    return *b == 0 ? Invalid("{} is divided by zero", *a)
                   : Invalid("the result for {} and {} does not fit a LONG", *a, *b);
  };
  TAMP_ASSIGN(Value wholes, MapRows(numbers, arrow::int64(), Sort::kNumber, budget, whole));
  if (std::ranges::count(is_real, 1) == 0) return wholes;
  TAMP_ASSIGN(Value reals, MapRows(numbers, arrow::float64(), Sort::kNumber, budget, [&](int64_t row) {
                return Cell(operation.real(NumberAt(left, row).real, NumberAt(right, row).real));
              }));
  if (wholes.array->null_count() == wholes.array->length() && wholes.faults == reals.faults) return reals;
  return Choose(std::array{wholes, reals}, is_real, budget);
}

const Operation& OperationOf(Function function) {
  switch (function) {
    case Function::kPlus:
      return kSum;
    case Function::kMinus:
      return kDifference;
    case Function::kTimes:
      return kProduct;
    case Function::kDivide:
      return kRatio;
    case Function::kMod:
      return kRemainder;
    case Function::kAbs:
      return kMagnitude;
    case Function::kFloor:
      return kRoundDown;
    default:
      return kRoundUp;
  }
}

}  // namespace

Result<Value> WholeProduct(const Value& a, const Value& b, Budget& budget) {
  return Calculate(kProduct, {a, b}, budget);
}
Result<Value> WholeQuotient(const Value& a, const Value& b, Budget& budget) {
  return Calculate(kQuotient, {a, b}, budget);
}

Result<Value> CallNumeric(const Expression& call, std::span<const Value> arguments, Budget& budget) {
  const bool rounds = call.function == Function::kRound;
  std::vector<Value> numbers;
  for (const Value& argument : arguments) {
    TAMP_ASSIGN(numbers.emplace_back(), rounds ? AsLongs(argument, budget) : AsNumbers(argument, budget));
  }
  if (!rounds) return Calculate(OperationOf(call.function), numbers, budget);
  TAMP_ASSIGN(const Value steps, WholeQuotient(numbers[0], numbers[1], budget));
  return WholeProduct(steps, numbers[1], budget);
}

}  // namespace tamp::transform
