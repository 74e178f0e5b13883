#pragma once

#include <functional>
#include <string>

#include "common/columnar/transform/value.h"
#include "common/model/expression.h"

namespace tamp::transform {

// Gives a column as an operand.
using ColumnLookup = std::function<Result<Value>(const std::string& name)>;

// An error is of the whole batch: what is wrong with a row is among the value's faults.
Result<Value> ValueOf(const Expression& expression, const ColumnLookup& columns, Budget& budget);

}  // namespace tamp::transform
