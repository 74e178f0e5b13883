#include "common/columnar/segment_writer.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/chunked_array.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/schema.h>
#include <parquet/arrow/writer.h>
#include <parquet/file_reader.h>
#include <parquet/file_writer.h>
#include <parquet/statistics.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>

#include "common/columnar/arrays.h"
#include "common/columnar/arrow_file.h"
#include "common/columnar/arrow_status.h"

namespace tamp {
namespace {

constexpr std::string_view kMagic = "PAR1";

std::shared_ptr<arrow::Schema> StorageSchema(const Schema& schema, const std::vector<std::string>& hidden_columns) {
  arrow::FieldVector fields;
  for (const FieldSpec& field : schema.fields) fields.push_back(arrow::field(field.name, StorageType(field)));
  for (const std::string& name : hidden_columns) fields.push_back(arrow::field(name, arrow::int64()));
  return arrow::schema(std::move(fields));
}

void SetSegmentFormat(parquet::WriterProperties::Builder& properties) {
  constexpr int64_t kPageRows = 65'536;
  properties.compression(parquet::Compression::ZSTD)
      ->compression_level(1)
      ->data_page_version(parquet::ParquetDataPageVersion::V1)
      ->write_batch_size(kPageRows)
      ->max_rows_per_page(kPageRows)
      // Row groups are moved after they are encoded, and a page index holds absolute offsets.
      ->disable_write_page_index()
      ->set_size_statistics_level(parquet::SizeStatisticsLevel::None);
}

Result<std::shared_ptr<parquet::SchemaDescriptor>> ToParquetSchema(const arrow::Schema& schema) {
  parquet::WriterProperties::Builder properties;
  SetSegmentFormat(properties);
  std::shared_ptr<parquet::SchemaDescriptor> descriptor;
  TAMP_TRY(FromArrow(parquet::arrow::ToParquetSchema(&schema, *properties.build(), &descriptor)));
  return descriptor;
}

// Judges by an even sample whether a dictionary would pay for a column of numbers.
bool NumbersRepeat(const std::vector<ArrayPtr>& chunks, int64_t rows) {
  constexpr int64_t kSampleRows = 2048;
  const int64_t width = chunks.front()->type()->byte_width();
  if (width <= 0) return true;
  const int64_t step = std::max<int64_t>(1, rows / kSampleRows);
  std::vector<uint64_t> sample;
  int64_t row = 0;
  for (const ArrayPtr& chunk : chunks) {
    for (; row < chunk->length(); row += step) {
      if (chunk->IsNull(row)) continue;
      const uint8_t* value = chunk->data()->buffers[1]->data() + (chunk->offset() + row) * width;
      std::memcpy(&sample.emplace_back(), value, std::min<size_t>(width, sizeof(uint64_t)));
    }
    row -= chunk->length();
  }
  std::ranges::sort(sample);
  return std::ranges::unique(sample).size() * 4 >= sample.size();
}

template <typename Floats>
bool AnyNaN(const arrow::Array& values) {
  const auto* numbers = static_cast<const Floats&>(values).raw_values();
  return std::any_of(numbers, numbers + values.length(), [](auto number) { return std::isnan(number); });
}

// A minimum and a maximum leave NaN out, so a reader that trusts them would skip those rows.
bool MayHoldNaN(const ArrayPtr& chunk) {
  if (chunk->type_id() == arrow::Type::LIST) return MayHoldNaN(static_cast<const arrow::ListArray&>(*chunk).values());
  if (chunk->type_id() == arrow::Type::FLOAT) return AnyNaN<arrow::FloatArray>(*chunk);
  return chunk->type_id() == arrow::Type::DOUBLE && AnyNaN<arrow::DoubleArray>(*chunk);
}

// Leaves the chunks in one form, and tells whether the column is to be stored with a dictionary.
Result<bool> ChooseEncoding(std::vector<ArrayPtr>& chunks, int64_t rows) {
  if (!IsText(*chunks.front())) return NumbersRepeat(chunks, rows);
  // Parquet keeps codes as they are only while every chunk has the same dictionary.
  TAMP_ASSIGN(const ArrayPtr coded, EncodeDictionaryIfRepetitive(chunks));
  if (coded && coded->null_count() < rows) {
    chunks = {coded};
    return true;
  }
  for (ArrayPtr& chunk : chunks) {
    TAMP_ASSIGN(chunk, Densify(chunk));
  }
  return false;
}

Result<std::shared_ptr<arrow::Buffer>> Encode(std::span<const BatchPtr> batches, const arrow::Schema& schema) {
  int64_t rows = 0;
  int64_t bytes = 0;
  for (const BatchPtr& batch : batches) {
    if (batch->num_columns() != schema.num_fields()) return Internal("a batch does not have the segment's columns");
    rows += batch->num_rows();
    bytes += ByteSize(*batch);
  }
  TAMP_ASSIGN(const auto descriptor, ToParquetSchema(schema));
  parquet::WriterProperties::Builder properties;
  SetSegmentFormat(properties);
  std::vector<std::shared_ptr<arrow::ChunkedArray>> columns;
  int64_t dictionary_limit = parquet::DEFAULT_DICTIONARY_PAGE_SIZE_LIMIT;
  for (int column = 0; column < schema.num_fields(); ++column) {
    std::vector<ArrayPtr> chunks = ColumnChunks(batches, column);
    TAMP_ASSIGN(const bool coded, ChooseEncoding(chunks, rows));
    const auto path = descriptor->Column(column)->path();
    if (!coded) properties.disable_dictionary(path);
    // With the lengths kept apart from the bytes, zstd is not drawn into a useless match at every value.
    if (!coded && IsText(*chunks.front())) properties.encoding(path, parquet::Encoding::DELTA_LENGTH_BYTE_ARRAY);
    if (std::ranges::any_of(chunks, MayHoldNaN)) properties.disable_statistics(path);
    if (coded && IsText(*chunks.front())) dictionary_limit = std::max(dictionary_limit, ByteSize(*chunks.front()));
    TAMP_ASSIGN(columns.emplace_back(), FromArrow(arrow::ChunkedArray::Make(std::move(chunks))));
  }
  properties.dictionary_pagesize_limit(dictionary_limit);

  TAMP_ASSIGN(const auto sink, FromArrow(arrow::io::BufferOutputStream::Create(bytes / 2)));
  TAMP_ASSIGN(const auto writer, FromArrow(parquet::arrow::FileWriter::Open(schema, arrow::default_memory_pool(), sink,
                                                                            properties.build())));
  TAMP_TRY(FromArrow(writer->NewRowGroup()));
  for (auto& column : columns) TAMP_TRY(FromArrow(writer->WriteColumnChunk(std::exchange(column, nullptr))));
  TAMP_TRY(FromArrow(writer->Close()));
  // The copy gives back the room that the stream had reserved.
  TAMP_ASSIGN(const auto file, FromArrow(sink->Finish()));
  return FromArrow(file->CopySlice(0, file->size()));
}

// Describes a column chunk again, `shift` bytes further into a file.
void CopyMetadata(const parquet::ColumnChunkMetaData& from, int64_t shift, parquet::ColumnChunkMetaDataBuilder& to) {
  if (const auto stored = from.encoded_statistics()) {
    parquet::EncodedStatistics statistics = *stored;
    statistics.set_is_signed(to.descr()->sort_order() == parquet::SortOrder::SIGNED);
    to.SetStatistics(statistics);
  }
  std::map<parquet::Encoding::type, int32_t> dictionary_pages;
  std::map<parquet::Encoding::type, int32_t> data_pages;
  for (const parquet::PageEncodingStats& pages : from.encoding_stats()) {
    (pages.page_type == parquet::PageType::DICTIONARY_PAGE ? dictionary_pages : data_pages)[pages.encoding] =
        pages.count;
  }
  const bool coded = from.has_dictionary_page();
  to.Finish(from.num_values(), coded ? from.dictionary_page_offset() + shift : 0, /*index_page_offset=*/-1,
            from.data_page_offset() + shift, from.total_compressed_size(), from.total_uncompressed_size(), coded,
            /*dictionary_fallback=*/coded && data_pages.contains(parquet::Encoding::PLAIN), dictionary_pages,
            data_pages);
}

class Writer final : public SegmentWriter {
 public:
  Writer(std::unique_ptr<FileWriter> file, std::shared_ptr<arrow::Schema> schema, int64_t buffer_bytes)
      : file_(std::move(file)), schema_(std::move(schema)), buffer_bytes_(buffer_bytes) {}

  Status Start() {
    TAMP_ASSIGN(descriptor_, ToParquetSchema(*schema_));
    parquet::WriterProperties::Builder properties;
    SetSegmentFormat(properties);
    footer_ = parquet::FileMetaDataBuilder::Make(descriptor_.get(), properties.build());
    return Append(kMagic);
  }

  Status Write(const BatchPtr& batch) override {
    if (batch->num_rows() == 0) return {};
    if (pending_rows_ + batch->num_rows() > kMaxRowGroupRows) TAMP_TRY(Flush());
    pending_.push_back(batch);
    pending_rows_ += batch->num_rows();
    pending_bytes_ += ByteSize(*batch);
    // Encoding needs as much room again.
    return pending_bytes_ * 2 >= buffer_bytes_ ? Flush() : Status();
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
    return Guarded([&]() -> Status {
      TAMP_ASSIGN(const auto row_group, Encode(batches, *schema_));
      return CopyRowGroup(row_group);
    });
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
      const auto chunk = from->ColumnChunk(column);
      const int64_t start = chunk->has_dictionary_page() ? chunk->dictionary_page_offset() : chunk->data_page_offset();
      CopyMetadata(*chunk, position_ - start, *to.NextColumnChunk());
      TAMP_TRY(Append(std::string_view(*file).substr(start, chunk->total_compressed_size())));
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
  std::shared_ptr<arrow::Schema> schema_;
  int64_t buffer_bytes_;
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
  auto writer =
      std::make_unique<Writer>(std::move(file), StorageSchema(schema, options.hidden_columns), options.buffer_bytes);
  TAMP_TRY(Guarded([&] { return writer->Start(); }));
  return writer;
}

Result<std::shared_ptr<arrow::Buffer>> EncodeRowGroup(std::span<const BatchPtr> batches, const Schema& schema,
                                                      const std::vector<std::string>& hidden_columns) {
  InitializeArrow();
  return Guarded([&] { return Encode(batches, *StorageSchema(schema, hidden_columns)); });
}

}  // namespace tamp
