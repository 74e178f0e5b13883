#pragma once

#include <cstdint>
#include <vector>

#include "common/columnar/bad_values.h"
#include "common/columnar/batch.h"
#include "common/model/expression.h"

// Expressions over stored rows. ParseExpression makes one, and ColumnsOf says which columns it needs.
// `batch` has conformed columns under their names in `schema`; one that it lacks is an error.
namespace tamp::transform {

// Its values as a conformed column of `field`. A row that has none is null, and goes to `bad`.
Result<ArrayPtr> Evaluate(const Expression& expression, const arrow::RecordBatch& batch, const Schema& schema,
                          const FieldSpec& field, BadValues& bad);

// The rows for which it is true, and so neither false nor null. A row that has no value is an Invalid error.
Result<std::vector<int32_t>> RowsWhere(const Expression& condition, const arrow::RecordBatch& batch,
                                       const Schema& schema);

}  // namespace tamp::transform
