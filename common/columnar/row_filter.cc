#include "common/columnar/row_filter.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <utility>

#include "common/columnar/arrays.h"
#include "common/columnar/parquet_reader.h"

namespace tamp {
namespace {

// Where the members of `chosen` stand among `ids`, the ids of a batch's rows.
std::vector<uint32_t> RowsAmong(const RowIds& ids, const RowIds& chosen) {
  const int64_t first = ids.front();
  const int64_t end = ids.back() + 1;
  const std::vector<int64_t> members = (ids & chosen).Between(first, end);
  std::vector<uint32_t> rows(members.size());
  if (ids.size() == end - first) {
    std::ranges::transform(members, rows.begin(), [first](int64_t id) { return static_cast<uint32_t>(id - first); });
    return rows;
  }
  const std::vector<int64_t> all = ids.Between(first, end);
  for (uint32_t row = 0, found = 0; found < members.size(); ++row) {
    rows[found] = row;
    found += static_cast<uint32_t>(all[row] == members[found]);
  }
  return rows;
}

// Null if no row is chosen. Text stays in its dictionary.
Result<BatchPtr> KeepRows(BatchPtr batch, const RowIds& ids, const RowIds& chosen) {
  const int64_t count = ids.CountShared(chosen);
  if (count == 0) return BatchPtr();
  if (count == batch->num_rows()) return batch;
  const std::vector<uint32_t> rows = RowsAmong(ids, chosen);
  std::vector<ArrayPtr> columns;
  for (const ArrayPtr& column : batch->columns()) {
    TAMP_ASSIGN(columns.emplace_back(), TakeRows(column, rows));
  }
  return arrow::RecordBatch::Make(batch->schema(), count, std::move(columns));
}

class PartReader final : public BatchReader {
 public:
  PartReader(std::unique_ptr<ParquetReader> file, RowIds ids, const SegmentPart& part)
      : file_(std::move(file)), ids_(std::move(ids)), part_(part) {
    file_->ChooseRowGroups([this](int64_t first, int64_t rows) {
      return first >= part_.first_row && first < part_.end_row && ids_.ByRank(first, rows).CountShared(*part_.kept) > 0;
    });
  }

  Result<BatchPtr> Next() override {
    while (true) {
      TAMP_ASSIGN(BatchPtr batch, file_->Next());
      if (!batch) return batch;
      const RowIds ids = ids_.ByRank(file_->position() - batch->num_rows(), batch->num_rows());
      TAMP_ASSIGN(batch, KeepRows(std::move(batch), ids, *part_.kept));
      if (batch) return batch;
    }
  }

 private:
  std::unique_ptr<ParquetReader> file_;
  RowIds ids_;
  SegmentPart part_;
};

class FilteredReader final : public SegmentReader {
 public:
  FilteredReader(std::unique_ptr<SegmentReader> reader, RowIds left_out)
      : reader_(std::move(reader)), left_out_(std::move(left_out)) {}

  bool alters_rows() const override { return reader_->alters_rows(); }

  Result<BatchPtr> Next() override {
    while (true) {
      TAMP_ASSIGN(BatchPtr batch, reader_->Next());
      if (!batch) return batch;
      const RowIds positions = RowIds::Range(position_, batch->num_rows());
      position_ += batch->num_rows();
      TAMP_ASSIGN(batch, KeepRows(std::move(batch), positions, positions - left_out_));
      if (batch) return batch;
    }
  }

 private:
  std::unique_ptr<SegmentReader> reader_;
  RowIds left_out_;
  int64_t position_ = 0;
};

}  // namespace

DefinitionPtr Projection(const TableDefinition& table, const std::vector<std::string>& columns) {
  auto part = std::make_shared<TableDefinition>(table);
  std::erase_if(part->schema.fields,
                [&](const FieldSpec& field) { return std::ranges::count(columns, field.name) == 0; });
  return part;
}

std::unique_ptr<SegmentReader> WithoutRows(std::unique_ptr<SegmentReader> reader, RowIds positions) {
  if (positions.empty()) return reader;
  return std::make_unique<FilteredReader>(std::move(reader), std::move(positions));
}

std::unique_ptr<BatchReader> OnlyPart(std::unique_ptr<ParquetReader> file, RowIds ids, const SegmentPart& part) {
  return std::make_unique<PartReader>(std::move(file), std::move(ids), part);
}

}  // namespace tamp
