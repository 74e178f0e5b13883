#pragma once

#include <memory>

#include "common/columnar/batch.h"

namespace tamp {

// A conformed date-time column as epoch milliseconds. Nulls stay null.
Result<std::shared_ptr<arrow::Int64Array>> ToEpochMs(const ArrayPtr& column, const FieldSpec& field);

// Epoch milliseconds as a conformed column, in the field's own format and type.
Result<ArrayPtr> FromEpochMs(const std::shared_ptr<arrow::Int64Array>& times, const FieldSpec& field);

}  // namespace tamp
