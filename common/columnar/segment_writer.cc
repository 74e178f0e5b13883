#include "common/columnar/segment_writer.h"

#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <parquet/file_reader.h>
#include <parquet/file_writer.h>

#include "common/columnar/arrays.h"
#include "common/columnar/arrow_file.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/segment_format.h"

namespace tamp {
namespace {

class Writer final : public SegmentWriter {
 public:
  Writer(std::unique_ptr<FileWriter> file, Schema schema, Options options)
      : file_(std::move(file)), schema_(std::move(schema)), options_(std::move(options)) {}

  Status Start() {
    TAMP_ASSIGN(descriptor_, ToParquetSchema(*StorageSchema(schema_, options_.hidden_columns)));
    footer_ = MakeFooter(*descriptor_);
    return Append(kParquetMagic);
  }

  Status Write(const BatchPtr& batch) override {
    if (batch->num_rows() == 0) return {};
    if (pending_rows_ + batch->num_rows() > kMaxRowGroupRows) TAMP_TRY(Flush());
    pending_.push_back(batch);
    pending_rows_ += batch->num_rows();
    pending_bytes_ += ByteSize(*batch);
    // Encoding needs as much room again.
    return pending_bytes_ * 2 >= options_.buffer_bytes ? Flush() : Status();
  }

  Status WriteEncoded(const std::shared_ptr<arrow::Buffer>& row_group) override {
    TAMP_TRY(Flush());
    return Guarded([&] { return CopyRowGroup(row_group); });
  }

  int64_t rows() const override { return rows_; }

  Result<FileDigest> Finish() override {
    TAMP_TRY(Flush());
    TAMP_TRY(Guarded([this] { return WriteFooter(); }));
    return file_->Finish();
  }

 private:
  Status Append(std::string_view bytes) {
    position_ += std::ssize(bytes);
    return file_->Append(bytes);
  }

  Status Flush() {
    if (pending_.empty()) return {};
    const std::vector<BatchPtr> batches = std::exchange(pending_, {});
    pending_rows_ = pending_bytes_ = 0;
    TAMP_ASSIGN(const auto row_group, EncodeRowGroup(batches, schema_, options_.hidden_columns));
    return Guarded([&] { return CopyRowGroup(row_group); });
  }

  Status CopyRowGroup(const std::shared_ptr<arrow::Buffer>& file) {
    const auto metadata = parquet::ReadMetaData(std::make_shared<arrow::io::BufferReader>(file));
    if (metadata->num_row_groups() != 1 || !metadata->schema()->Equals(*descriptor_)) {
      return Internal("a row group does not have the segment's columns");
    }
    const auto from = metadata->RowGroup(0);
    parquet::RowGroupMetaDataBuilder& to = *footer_->AppendRowGroup();
    to.set_num_rows(from->num_rows());
    for (int column = 0; column < from->num_columns(); ++column) {
      TAMP_TRY(Append(MoveChunk(*file, *from->ColumnChunk(column), position_, *to.NextColumnChunk())));
    }
    to.Finish(from->total_byte_size());
    return {};
  }

  Status WriteFooter() {
    const auto metadata = footer_->Finish();
    rows_ = metadata->num_rows();
    TAMP_ASSIGN(const auto sink, FromArrow(arrow::io::BufferOutputStream::Create()));
    parquet::WriteFileMetaData(*metadata, sink.get());
    TAMP_ASSIGN(const auto bytes, FromArrow(sink->Finish()));
    return Append(std::string_view(*bytes));
  }

  std::unique_ptr<FileWriter> file_;
  Schema schema_;
  Options options_;
  std::shared_ptr<parquet::SchemaDescriptor> descriptor_;
  std::unique_ptr<parquet::FileMetaDataBuilder> footer_;
  std::vector<BatchPtr> pending_;
  int64_t pending_rows_ = 0;
  int64_t pending_bytes_ = 0;
  int64_t position_ = 0;
  int64_t rows_ = 0;
};

}  // namespace

Result<std::unique_ptr<SegmentWriter>> SegmentWriter::Open(std::unique_ptr<FileWriter> file, const Schema& schema,
                                                           const Options& options) {
  InitializeArrow();
  auto writer = std::make_unique<Writer>(std::move(file), schema, options);
  TAMP_TRY(Guarded([&] { return writer->Start(); }));
  return writer;
}

}  // namespace tamp
