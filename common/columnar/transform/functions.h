#pragma once

#include <span>

#include "common/columnar/transform/value.h"
#include "common/model/expression.h"

// The functions of expressions, by family. Each takes a call that ParseExpression has checked, with its arguments'
// values. A null argument gives a null, but where a function has a default or is about nulls.
namespace tamp::transform {

Result<Value> CallLogic(const Expression& call, std::span<const Value> arguments, Budget& budget);
Result<Value> CallNumeric(const Expression& call, std::span<const Value> arguments, Budget& budget);
Result<Value> CallTime(const Expression& call, std::span<const Value> arguments, Budget& budget);
Result<Value> CallJson(const Expression& call, std::span<const Value> arguments, Budget& budget);
Result<Value> CallText(const Expression& call, std::span<const Value> arguments, Budget& budget);

// Of two columns of int64. The quotient is rounded towards zero, as in Java.
Result<Value> WholeProduct(const Value& a, const Value& b, Budget& budget);
Result<Value> WholeQuotient(const Value& a, const Value& b, Budget& budget);

}  // namespace tamp::transform
