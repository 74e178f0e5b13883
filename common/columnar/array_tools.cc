#include "common/columnar/array_tools.h"

#include <arrow/array/array_dict.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/cast.h>
#include <arrow/record_batch.h>

#include "common/base/text.h"
#include "common/columnar/arrow_status.h"

namespace tamp {

ArrayPtr IndexArray(std::vector<int32_t> indices) {
  const int64_t length = std::ssize(indices);
  indices.push_back(0);  // Arrow's kernels want a buffer even for no rows.
  return std::make_shared<arrow::Int32Array>(length, arrow::Buffer::FromVector(std::move(indices)));
}

Result<ArrayPtr> NullArray(const std::shared_ptr<arrow::DataType>& type, int64_t length) {
  return FromArrow(arrow::MakeArrayOfNull(type, length));
}

Result<ArrayPtr> TextArray(const std::string& only_value) {
  arrow::StringBuilder builder;
  TAMP_TRY(FromArrow(builder.Append(only_value)));
  return FinishArray(builder);
}

Result<ArrayPtr> FinishArray(arrow::ArrayBuilder& builder) { return FromArrow(builder.Finish()); }

Result<ArrayPtr> CastArray(const ArrayPtr& values, const std::shared_ptr<arrow::DataType>& type) {
  return FromArrow(arrow::compute::Cast(*values, type));
}

Result<ArrayPtr> TakeValues(const ArrayPtr& values, const ArrayPtr& indices) {
  return FromArrow(arrow::compute::Take(*values, *indices));
}

Result<BatchPtr> TakeRows(const BatchPtr& batch, const std::vector<int32_t>& rows) {
  const ArrayPtr indices = IndexArray(rows);
  arrow::ArrayVector columns;
  for (const ArrayPtr& column : batch->columns()) {
    TAMP_ASSIGN(columns.emplace_back(), TakeValues(column, indices));
  }
  return arrow::RecordBatch::Make(batch->schema(), std::ssize(rows), std::move(columns));
}

Result<ArrayPtr> ReplaceNulls(const ArrayPtr& column, const ArrayPtr& fill) {
  const auto* coded = dynamic_cast<const arrow::DictionaryArray*>(column.get());
  const ArrayPtr values = coded != nullptr ? coded->dictionary() : column;
  std::vector<int32_t> indices(column->length(), static_cast<int32_t>(values->length()));
  for (int64_t row = 0; row < column->length(); ++row) {
    if (column->IsValid(row)) indices[row] = static_cast<int32_t>(coded != nullptr ? coded->GetValueIndex(row) : row);
  }
  TAMP_ASSIGN(const ArrayPtr with_fill, FromArrow(arrow::Concatenate({values, fill})));
  return TakeValues(with_fill, IndexArray(std::move(indices)));
}

void FindRowsUsing(const arrow::DictionaryArray& column, const BadValues& bad_entries, BadValues& bad_rows) {
  if (bad_entries.empty()) return;
  std::vector<const std::string*> problems(column.dictionary()->length());
  for (const BadValue& entry : bad_entries) problems[entry.index] = &entry.problem;
  for (int64_t row = 0; row < column.length(); ++row) {
    if (column.IsNull(row)) continue;
    if (const std::string* problem = problems[column.GetValueIndex(row)]) bad_rows.push_back({row, *problem});
  }
}

Status FirstProblem(const BadValues& bad, const FieldSpec& field) {
  return bad.empty() ? Status() : Invalid("column {}: {}", Quoted(field.name), bad.front().problem);
}

}  // namespace tamp
