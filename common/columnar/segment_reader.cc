#include "common/columnar/segment_reader.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <deque>

#include "common/base/text.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/batch_slices.h"
#include "common/columnar/conform.h"
#include "common/columnar/encoded_reader.h"
#include "common/columnar/parquet_reader.h"
#include "common/columnar/row_filter.h"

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

class ConformingReader final : public SegmentReader {
 public:
  ConformingReader(std::unique_ptr<BatchReader> file, std::shared_ptr<arrow::Schema> stored_schema, std::string label,
                   DefinitionPtr table, std::vector<std::string> hidden)
      : file_(std::move(file)),
        stored_schema_(std::move(stored_schema)),
        label_(std::move(label)),
        table_(std::move(table)),
        hidden_(std::move(hidden)) {}

  bool alters_rows() const override {
    return std::ranges::any_of(table_->schema.fields, [this](const FieldSpec& field) {
      const auto stored = stored_schema_->GetFieldByName(field.name);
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

  std::unique_ptr<BatchReader> file_;
  std::shared_ptr<arrow::Schema> stored_schema_;
  std::string label_;
  DefinitionPtr table_;
  std::vector<std::string> hidden_;
  std::deque<BatchPtr> slices_;
};

class BufferFile final : public FileReader {
 public:
  explicit BufferFile(std::shared_ptr<arrow::Buffer> bytes) : bytes_(std::move(bytes)) {}

  int64_t size() const override { return bytes_->size(); }

  Status ReadAt(int64_t offset, std::span<char> into) const override {
    if (offset < 0 || std::ssize(into) > size() - offset) return Corrupt("a row group ends early");
    std::copy_n(bytes_->data_as<char>() + offset, into.size(), into.begin());
    return {};
  }

 private:
  std::shared_ptr<arrow::Buffer> bytes_;
};

struct OpenedFile {
  std::shared_ptr<FileReader> file;
  std::string label;
};

Result<OpenedFile> OpenStored(DeepStore& store, const std::string& table_root, const Segment& segment) {
  const std::string path = table_root.empty() ? segment.file : table_root + "/" + segment.file;
  TAMP_ASSIGN(std::shared_ptr<FileReader> file, store.Open(path));
  return OpenedFile{std::move(file), "segment file " + Printable(store.Uri(path))};
}

Result<std::unique_ptr<ParquetReader>> OpenColumns(const OpenedFile& stored, const Schema& schema,
                                                   const std::vector<std::string>& hidden_columns, ReadRoom room) {
  const auto wanted = [&](const std::string& column) {
    return schema.Find(column) != nullptr || std::ranges::count(hidden_columns, column) > 0;
  };
  auto parquet = OpenParquet(stored.file, wanted, std::move(room));
  if (!parquet.ok()) return AsCorrupt(parquet.status()).In(stored.label);
  return parquet;
}

}  // namespace

Result<std::unique_ptr<SegmentReader>> OpenSegment(DeepStore& store, const std::string& table_root,
                                                   const Segment& segment, DefinitionPtr table,
                                                   const std::vector<std::string>& hidden_columns, ReadRoom room) {
  TAMP_ASSIGN(OpenedFile stored, OpenStored(store, table_root, segment));
  TAMP_TRY(Verify(*stored.file, segment).In(stored.label));
  TAMP_ASSIGN(auto parquet, OpenColumns(stored, table->schema, hidden_columns, std::move(room)));
  auto schema = parquet->schema();
  return std::make_unique<ConformingReader>(std::move(parquet), std::move(schema), std::move(stored.label),
                                            std::move(table), hidden_columns);
}

Result<std::unique_ptr<BatchReader>> OpenEncoded(std::shared_ptr<arrow::Buffer> row_group, DefinitionPtr table,
                                                 ReadRoom room) {
  OpenedFile stored{std::make_shared<BufferFile>(std::move(row_group)), "a row group"};
  TAMP_ASSIGN(auto parquet, OpenColumns(stored, table->schema, {}, std::move(room)));
  auto schema = parquet->schema();
  return std::make_unique<ConformingReader>(std::move(parquet), std::move(schema), std::move(stored.label),
                                            std::move(table), std::vector<std::string>());
}

Status VerifySegment(DeepStore& store, const std::string& table_root, const Segment& segment) {
  TAMP_ASSIGN(const OpenedFile stored, OpenStored(store, table_root, segment));
  return Verify(*stored.file, segment).In(stored.label);
}

Result<std::unique_ptr<SegmentReader>> OpenSegmentPart(DeepStore& store, const std::string& table_root,
                                                       const Segment& segment, DefinitionPtr table,
                                                       const SegmentPart& part, ReadRoom room) {
  TAMP_ASSIGN(OpenedFile stored, OpenStored(store, table_root, segment));
  TAMP_ASSIGN(auto parquet, OpenColumns(stored, table->schema, {}, std::move(room)));
  if (parquet->rows() != segment.rows) {
    return Corrupt("{}: it has {} rows, but was written with {}", stored.label, parquet->rows(), segment.rows);
  }
  auto schema = parquet->schema();
  return std::make_unique<ConformingReader>(OnlyPart(std::move(parquet), segment.ids(), part), std::move(schema),
                                            std::move(stored.label), std::move(table), std::vector<std::string>());
}

}  // namespace tamp
