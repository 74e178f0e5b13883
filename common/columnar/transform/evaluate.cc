#include "common/columnar/transform/evaluate.h"

#include <arrow/array/array_primitive.h>
#include <arrow/array/concatenate.h>
#include <arrow/record_batch.h>

#include "common/base/text.h"
#include "common/columnar/array_tools.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/conform.h"
#include "common/columnar/transform/coerce.h"
#include "common/columnar/transform/evaluator.h"

namespace tamp::transform {
namespace {

constexpr int64_t kStoredBatchBytes = int64_t{64} << 20;

Result<Value> EvaluateWhole(const Expression& expression, const arrow::RecordBatch& batch, const Schema& schema,
                            const FieldSpec& field) {
  Budget budget(kStoredBatchBytes);
  const ColumnLookup columns = [&](const std::string& name) -> Result<Value> {
    const FieldSpec* read = schema.Find(name);
    const ArrayPtr column = batch.GetColumnByName(name);
    if (read == nullptr || !column) return Invalid("there is no column {}", Quoted(name));
    return Operand({column, SortOf(*read)}, budget);
  };
  TAMP_ASSIGN(Value value, ValueOf(expression, columns, budget));
  TAMP_ASSIGN(value, AsField(std::move(value), field, budget));
  return Spread(value, batch.num_rows(), budget);
}

}  // namespace

Result<ArrayPtr> Evaluate(const Expression& expression, const arrow::RecordBatch& batch, const Schema& schema,
                          const FieldSpec& field, BadValues& bad) {
  InitializeArrow();
  const int64_t rows = batch.num_rows();
  if (rows == 0) return NullArray(StorageType(field), 0);
  Result<Value> value = EvaluateWhole(expression, batch, schema, field);
  if (value.ok()) {
    for (auto& [row, problem] : value->faults) bad.push_back({row, std::move(problem)});
    return ColumnConformer(field).Conform(value->array, bad);
  }
  if (value.status().code() != Code::kTooLarge || rows == 1) return value.status();
  BadValues later;
  TAMP_ASSIGN(const ArrayPtr head, Evaluate(expression, *batch.Slice(0, rows / 2), schema, field, bad));
  TAMP_ASSIGN(const ArrayPtr tail, Evaluate(expression, *batch.Slice(rows / 2), schema, field, later));
  for (BadValue& each : later) bad.push_back({each.index + rows / 2, std::move(each.problem)});
  TAMP_TRY(Budget(4 * kStoredBatchBytes).Spend(BytesOf({head}) + BytesOf({tail})));
  return FromArrow(arrow::Concatenate({head, tail}));
}

Result<std::vector<int32_t>> RowsWhere(const Expression& condition, const arrow::RecordBatch& batch,
                                       const Schema& schema) {
  BadValues bad;
  TAMP_ASSIGN(const ArrayPtr column, Evaluate(condition, batch, schema, {.type = DataType::kBoolean}, bad));
  if (!bad.empty()) return Invalid("{}", bad.front().problem);
  const auto& truths = static_cast<const arrow::BooleanArray&>(*column);
  std::vector<int32_t> rows;
  for (int32_t row = 0; row < truths.length(); ++row) {
    if (truths.IsValid(row) && truths.Value(row)) rows.push_back(row);
  }
  return rows;
}

}  // namespace tamp::transform
