#include "common/columnar/transform/evaluator.h"

#include "common/columnar/transform/coerce.h"
#include "common/columnar/transform/functions.h"

namespace tamp::transform {
namespace {

// Function lists its families in this order.
Result<Value> CallFamily(const Expression& call, std::span<const Value> arguments, Budget& budget) {
  if (call.function < Function::kPlus) return CallLogic(call, arguments, budget);
  if (call.function < Function::kToEpoch) return CallNumeric(call, arguments, budget);
  if (call.function < Function::kJsonPath) return CallTime(call, arguments, budget);
  if (call.function < Function::kUpper) return CallJson(call, arguments, budget);
  return CallText(call, arguments, budget);
}

}  // namespace

Result<Value> ValueOf(const Expression& expression, const ColumnLookup& columns, Budget& budget) {
  switch (expression.kind) {
    case Expression::Kind::kNull:
      return Constant({}, Sort::kNone);
    case Expression::Kind::kBoolean:
      return Constant(expression.text == "true", Sort::kOther);
    case Expression::Kind::kString:
      return Constant(expression.text, Sort::kText);
    case Expression::Kind::kNumber: {
      TAMP_ASSIGN(const Value text, Constant(expression.text, Sort::kNumber));
      return AsNumbers(text, budget);
    }
    case Expression::Kind::kColumn:
      return columns(expression.text);
    case Expression::Kind::kCall:
      break;
  }
  std::vector<Value> arguments;
  for (const Expression& argument : expression.arguments) {
    TAMP_ASSIGN(Value value, ValueOf(argument, columns, budget));
    // Faults are copied with their value, and take far more room than it.
    TAMP_TRY(budget.Spend(value.array->length() * 8 + std::ssize(value.faults) * 256));
    arguments.push_back(std::move(value));
  }
  TAMP_ASSIGN(Value result, CallFamily(expression, arguments, budget));
  return Settle(std::move(result));
}

}  // namespace tamp::transform
