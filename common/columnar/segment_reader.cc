#include "common/columnar/segment_reader.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <deque>

#include "common/base/text.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/batch_slices.h"
#include "common/columnar/conform.h"
#include "common/columnar/parquet_reader.h"

namespace tamp {
namespace {

Status AsCorrupt(const Status& status) {
  return status.code() == Code::kInvalid ? Status(Code::kCorrupt, status.message()) : status;
}

Status Verify(const FileReader& file, const Segment& segment) {
  if (file.size() != segment.bytes) {
    return Corrupt("it is damaged: it has {} bytes, but was written with {}", file.size(), segment.bytes);
  }
  TAMP_ASSIGN(const FileDigest digest, Digest(file));
  if (digest.checksum != segment.checksum) return Corrupt("it is damaged: its checksum has changed");
  return {};
}

class Reader final : public SegmentReader {
 public:
  Reader(std::unique_ptr<ParquetReader> file, std::string label, DefinitionPtr table, std::vector<std::string> hidden)
      : file_(std::move(file)), label_(std::move(label)), table_(std::move(table)), hidden_(std::move(hidden)) {}

  bool alters_rows() const override {
    return std::ranges::any_of(table_->schema.fields, [this](const FieldSpec& field) {
      const auto stored = file_->schema()->GetFieldByName(field.name);
      if (!stored) return table_->FillValue(field).has_value();
      const auto* coded = dynamic_cast<const arrow::DictionaryType*>(stored->type().get());
      return !(coded != nullptr ? coded->value_type() : stored->type())->Equals(StorageType(field));
    });
  }

  Result<BatchPtr> Next() override {
    if (slices_.empty()) {
      const Result<BatchPtr> stored = file_->Next();
      if (!stored.ok()) return AsCorrupt(stored.status()).In(label_);
      if (!*stored) return BatchPtr();
      Slice(**stored);
    }
    const BatchPtr slice = std::move(slices_.front());
    slices_.pop_front();
    return Conform(*slice).In(label_);
  }

 private:
  void Slice(const arrow::RecordBatch& stored) {
    arrow::ArrayVector columns;
    for (const FieldSpec& field : table_->schema.fields) columns.push_back(stored.GetColumnByName(field.name));
    int64_t first = 0;
    for (const int64_t end : SliceEnds(columns, stored.num_rows(), *table_)) {
      slices_.push_back(stored.Slice(first, end - first));
      first = end;
    }
  }

  Result<BatchPtr> Conform(const arrow::RecordBatch& stored) const {
    const int64_t rows = stored.num_rows();
    arrow::FieldVector fields;
    arrow::ArrayVector columns;
    for (const FieldSpec& field : table_->schema.fields) {
      const ArrayPtr column = stored.GetColumnByName(field.name);
      TAMP_ASSIGN(columns.emplace_back(),
                  column ? ConvertStoredColumn(column, field) : MissingColumn(*table_, field, rows));
      fields.push_back(arrow::field(field.name, columns.back()->type()));
    }
    for (const std::string& name : hidden_) {
      ArrayPtr column = stored.GetColumnByName(name);
      if (!column) {
        TAMP_ASSIGN(column, FromArrow(arrow::MakeArrayOfNull(arrow::int64(), rows)));
      }
      if (column->type_id() != arrow::Type::INT64) return Corrupt("the column {} is not int64", Quoted(name));
      fields.push_back(arrow::field(name, column->type()));
      columns.push_back(std::move(column));
    }
    return arrow::RecordBatch::Make(arrow::schema(std::move(fields)), rows, std::move(columns));
  }

  std::unique_ptr<ParquetReader> file_;
  std::string label_;
  DefinitionPtr table_;
  std::vector<std::string> hidden_;
  std::deque<BatchPtr> slices_;
};

}  // namespace

Result<std::unique_ptr<SegmentReader>> OpenSegment(DeepStore& store, const std::string& table_root,
                                                   const Segment& segment, DefinitionPtr table,
                                                   const std::vector<std::string>& hidden_columns, ReadRoom room) {
  const std::string path = table_root.empty() ? segment.file : table_root + "/" + segment.file;
  std::string label = "segment file " + Printable(store.Uri(path));
  TAMP_ASSIGN(std::shared_ptr<FileReader> file, store.Open(path));
  TAMP_TRY(Verify(*file, segment).In(label));
  const auto wanted = [&](const std::string& column) {
    return table->schema.Find(column) != nullptr || std::ranges::count(hidden_columns, column) > 0;
  };
  auto parquet = OpenParquet(std::move(file), wanted, std::move(room));
  if (!parquet.ok()) return AsCorrupt(parquet.status()).In(label);
  return std::make_unique<Reader>(std::move(*parquet), std::move(label), std::move(table), hidden_columns);
}

}  // namespace tamp
