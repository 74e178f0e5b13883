#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/columnar/bad_values.h"
#include "common/columnar/batch.h"

namespace tamp {

ArrayPtr IndexArray(std::vector<int32_t> indices);
Result<ArrayPtr> NullArray(const std::shared_ptr<arrow::DataType>& type, int64_t length);
Result<ArrayPtr> TextArray(const std::string& only_value);
Result<ArrayPtr> FinishArray(arrow::ArrayBuilder& builder);
// Fails rather than change a value.
Result<ArrayPtr> CastArray(const ArrayPtr& values, const std::shared_ptr<arrow::DataType>& type);

// values[i] for each i of `indices`. A null index gives a null.
Result<ArrayPtr> TakeValues(const ArrayPtr& values, const ArrayPtr& indices);
Result<BatchPtr> TakeRows(const BatchPtr& batch, const std::vector<int32_t>& rows);

// The column with the one value of `fill` in place of each null.
Result<ArrayPtr> ReplaceNulls(const ArrayPtr& column, const ArrayPtr& fill);

// Adds to `bad_rows` each row that uses a bad entry of its dictionary.
void FindRowsUsing(const arrow::DictionaryArray& column, const BadValues& bad_entries, BadValues& bad_rows);

// The first problem as an error that names the column, or success if there is none.
Status FirstProblem(const BadValues& bad, const FieldSpec& field);

}  // namespace tamp
