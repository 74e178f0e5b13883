#include "common/columnar/row_filter.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <utility>

#include "common/columnar/array_tools.h"

namespace tamp {
namespace {

class FilteredReader final : public SegmentReader {
 public:
  FilteredReader(std::unique_ptr<SegmentReader> reader, RowIds left_out)
      : reader_(std::move(reader)), left_out_(std::move(left_out)) {}

  bool alters_rows() const override { return reader_->alters_rows(); }

  Result<BatchPtr> Next() override {
    while (true) {
      TAMP_ASSIGN(BatchPtr batch, reader_->Next());
      if (!batch) return batch;
      const int64_t first = std::exchange(position_, position_ + batch->num_rows());
      const RowIds kept = RowIds::Range(first, batch->num_rows()) - left_out_;
      if (kept.empty()) continue;
      if (kept.size() == batch->num_rows()) return batch;
      std::vector<int32_t> rows;
      for (const int64_t position : kept.Between(first, position_))
        rows.push_back(static_cast<int32_t>(position - first));
      return TakeRows(batch, rows);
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

}  // namespace tamp
