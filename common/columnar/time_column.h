#pragma once

#include <memory>
#include <optional>

#include "common/columnar/bad_values.h"
#include "common/columnar/batch.h"
#include "common/model/segment.h"

namespace tamp {

// A conformed date-time column as epoch milliseconds. Nulls stay null.
Result<std::shared_ptr<arrow::Int64Array>> ToEpochMs(const ArrayPtr& column, const FieldSpec& field);
Result<std::shared_ptr<arrow::Int64Array>> ToEpochMs(const ArrayPtr& column, const FieldSpec& field, BadValues& bad);

// The same with every digit that the column has. Times before 1678 or after 2261 stop at the ends of the range.
Result<std::shared_ptr<arrow::Int64Array>> ToEpochNanos(const ArrayPtr& column, const FieldSpec& field);

// Epoch milliseconds as a conformed column, in the field's own format and type.
Result<ArrayPtr> FromEpochMs(const std::shared_ptr<arrow::Int64Array>& times, const FieldSpec& field);

// Of epoch milliseconds. Nothing if all are null.
std::optional<TimeRange> RangeOf(const arrow::Int64Array& times);
// Makes `range` cover `more` too.
void Widen(std::optional<TimeRange>& range, const std::optional<TimeRange>& more);

// Writes incoming times the way that the field does, ready for ConvertValues. Arrow's timestamps and dates lose what
// the format cannot hold; ISO-8601 text must lose nothing; other values must be in the format already.
Result<ArrayPtr> RespellTimes(const ArrayPtr& values, const FieldSpec& field, BadValues& bad);

}  // namespace tamp
