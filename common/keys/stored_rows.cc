#include "common/keys/stored_rows.h"

#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>

#include <utility>

#include "common/columnar/array_tools.h"
#include "common/columnar/arrow_status.h"

namespace tamp::keys {
namespace {

Status Replace(BatchPtr& batch, const std::string& name, const ArrayPtr& column) {
  const int position = batch->schema()->GetFieldIndex(name);
  TAMP_ASSIGN(batch, FromArrow(batch->SetColumn(position, arrow::field(name, column->type()), column)));
  return {};
}

Result<ArrayPtr> BooleanColumn(const std::vector<bool>& values) {
  arrow::BooleanBuilder builder;
  TAMP_TRY(FromArrow(builder.AppendValues(values)));
  return FinishArray(builder);
}

}  // namespace

void StoredRowsBuilder::Add(int32_t row, int32_t partition, const Verdict& verdict, std::string_view cells) {
  rows_.push_back(row);
  partitions_.push_back(partition);
  lost_.push_back(!verdict.wins);
  if (!may_rewrite_) return;
  cell_ends_.push_back(cells_.append(cells).size());
  any_rewritten_ |= verdict.rewritten;
}

Result<std::vector<ArrayPtr>> StoredRowsBuilder::MergedColumns() const {
  std::vector<std::string_view> rows;
  rows.reserve(cell_ends_.size());
  size_t start = 0;
  for (const size_t end : cell_ends_) {
    rows.push_back(std::string_view(cells_).substr(start, end - start));
    start = end;
  }
  return ColumnsOfCells(rows, rules_.fields());
}

Result<ResolvedRows> StoredRowsBuilder::Take() {
  BatchPtr batch = batch_;
  if (std::ssize(rows_) < batch->num_rows()) {
    TAMP_ASSIGN(batch, TakeRows(batch, rows_));
  }
  if (std::exchange(any_rewritten_, false)) {
    TAMP_ASSIGN(const std::vector<ArrayPtr> columns, MergedColumns());
    for (size_t i = 0; i < columns.size(); ++i) TAMP_TRY(Replace(batch, rules_.fields()[i].name, columns[i]));
  }
  if (const auto& upsert = table_.config.upsert; upsert && upsert->out_of_order_column) {
    TAMP_ASSIGN(const ArrayPtr marks, BooleanColumn(lost_));
    TAMP_TRY(Replace(batch, *upsert->out_of_order_column, marks));
  }
  rows_.clear();
  lost_.clear();
  cells_.clear();
  cell_ends_.clear();
  return ResolvedRows{std::move(batch), std::exchange(partitions_, {})};
}

}  // namespace tamp::keys
