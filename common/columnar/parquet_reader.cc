#include "common/columnar/parquet_reader.h"

#include <arrow/array/data.h>
#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/int_util.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/arrow/writer.h>  // Defines a name that clang-tidy would otherwise mistake for our own.
#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/size_statistics.h>

#include <algorithm>
#include <array>

#include "common/columnar/arrow_file.h"
#include "common/columnar/arrow_status.h"

namespace tamp {
namespace {

constexpr int64_t kMaxBatchRows = 65'536;
constexpr int64_t kBatchBytes = int64_t{4} << 20;
constexpr int64_t kReadBufferBytes = int64_t{128} << 10;

Status CheckMagic(const FileReader& file) {
  constexpr int64_t kSmallestFile = 12;
  if (file.size() == 0) return Invalid("not a Parquet file: it is empty");
  std::array<char, 4> head{};
  std::array<char, 4> tail{};
  if (file.size() >= 4) TAMP_TRY(file.ReadAt(0, head));
  if (file.size() >= kSmallestFile) TAMP_TRY(file.ReadAt(file.size() - 4, tail));
  const auto is = [](const std::array<char, 4>& bytes, std::string_view magic) {
    return std::ranges::equal(bytes, magic);
  };
  if (is(head, "PARE")) return Invalid("encrypted Parquet files are not supported");
  if (!is(head, "PAR1")) return Invalid("not a Parquet file: it does not begin with PAR1");
  if (!is(tail, "PAR1")) return Invalid("the Parquet file is truncated: its footer is missing");
  return {};
}

Status AsDamage(const Status& status) {
  return status.code() == Code::kInvalid ? status.In("the Parquet file is damaged or unsupported") : status;
}

bool IsDictionaryEncoding(parquet::Encoding::type encoding) {
  return encoding == parquet::Encoding::RLE_DICTIONARY || encoding == parquet::Encoding::PLAIN_DICTIONARY;
}

bool HoldsOnlyCodes(const parquet::ColumnChunkMetaData& chunk) {
  if (!std::ranges::any_of(chunk.encodings(), IsDictionaryEncoding)) return false;
  // Without page counts, PLAIN may be the dictionary's own encoding or a fallback from it.
  if (chunk.encoding_stats().empty()) return std::ranges::count(chunk.encodings(), parquet::Encoding::PLAIN) == 0;
  return std::ranges::all_of(chunk.encoding_stats(), [](const parquet::PageEncodingStats& pages) {
    return pages.page_type == parquet::PageType::DICTIONARY_PAGE || IsDictionaryEncoding(pages.encoding);
  });
}

// Arrow would build a dictionary for any other column by hashing every value.
bool IsDictionaryColumn(const parquet::FileMetaData& metadata, int leaf) {
  const parquet::ColumnDescriptor& column = *metadata.schema()->Column(leaf);
  if (column.physical_type() != parquet::Type::BYTE_ARRAY || column.max_repetition_level() > 0) return false;
  if (!metadata.schema()->GetColumnRoot(leaf)->is_primitive()) return false;
  if (!column.logical_type()->is_string() && !column.logical_type()->is_none()) return false;
  for (int group = 0; group < metadata.num_row_groups(); ++group) {
    const auto rows = metadata.RowGroup(group);
    if (rows->num_rows() > 0 && !HoldsOnlyCodes(*rows->ColumnChunk(leaf))) return false;
  }
  return true;
}

// Parquet hands dictionary codes on without looking at them.
Status CheckCodes(const arrow::ArrayData& column) {
  if (!column.dictionary) return {};
  arrow::ArraySpan codes(column);
  codes.type = static_cast<const arrow::DictionaryType&>(*column.type).index_type().get();
  return FromArrow(arrow::internal::CheckIndexBounds(codes, column.dictionary->length));
}

class Reader final : public ParquetReader {
 public:
  Status Open(std::shared_ptr<FileReader> file, const std::function<bool(const std::string&)>& wanted) {
    parquet::ReaderProperties properties;
    properties.enable_buffered_stream();
    properties.set_buffer_size(kReadBufferBytes);
    properties.set_page_checksum_verification(true);
    auto parquet = parquet::ParquetFileReader::Open(AsArrowFile(std::move(file)), properties);
    metadata_ = parquet->metadata();

    parquet::ArrowReaderProperties options(/*use_threads=*/false);
    options.set_pre_buffer(false);
    // Nanoseconds, the default, wrap around outside the years 1677 to 2262.
    options.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
    for (int leaf = 0; leaf < metadata_->num_columns(); ++leaf) {
      if (!wanted(metadata_->schema()->GetColumnRoot(leaf)->name())) continue;
      leaves_.push_back(leaf);
      options.set_read_dictionary(leaf, IsDictionaryColumn(*metadata_, leaf));
    }
    TAMP_ASSIGN(file_,
                FromArrow(parquet::arrow::FileReader::Make(arrow::default_memory_pool(), std::move(parquet), options)));

    TAMP_ASSIGN(const std::vector<int> chosen, FromArrow(file_->manifest().GetFieldIndices(leaves_)));
    arrow::FieldVector fields;
    for (const int index : chosen) fields.push_back(file_->manifest().schema_fields[index].field);
    schema_ = arrow::schema(std::move(fields));
    // Some writers leave the file's own total wrong, and every reader goes by the row groups.
    for (int group = 0; group < metadata_->num_row_groups(); ++group) {
      const int64_t rows = metadata_->RowGroup(group)->num_rows();
      if (rows < 0 || __builtin_add_overflow(rows_, rows, &rows_)) return Invalid("a row count is impossible");
    }
    return {};
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }
  int64_t rows() const override { return rows_; }

  Result<BatchPtr> Next() override {
    Result<BatchPtr> batch = Guarded([this] { return ReadBatch(); });
    return batch.ok() ? batch : AsDamage(batch.status());
  }

 private:
  Result<BatchPtr> ReadBatch() {
    while (rows_left_in_group_ == 0) {
      batches_.reset();
      if (next_group_ == metadata_->num_row_groups()) return BatchPtr();
      TAMP_TRY(OpenRowGroup(next_group_++));
    }
    TAMP_ASSIGN(BatchPtr batch, FromArrow(batches_->Next()));
    if (!batch || batch->num_rows() > rows_left_in_group_) {
      return Invalid("row group {} does not hold the number of rows that the footer states", next_group_ - 1);
    }
    TAMP_TRY(FromArrow(batch->Validate()));
    for (const auto& column : batch->column_data()) TAMP_TRY(CheckCodes(*column));
    rows_left_in_group_ -= batch->num_rows();
    return batch;
  }

  // Each row group has its own dictionaries, so no batch spans two.
  Status OpenRowGroup(int index) {
    const auto group = metadata_->RowGroup(index);
    rows_left_in_group_ = group->num_rows();
    if (rows_left_in_group_ == 0) return {};
    double bytes = 1;
    for (const int leaf : leaves_) {
      const auto chunk = group->ColumnChunk(leaf);
      const auto sizes = file_->properties().read_dictionary(leaf) ? nullptr : chunk->size_statistics();
      const int64_t text_bytes = sizes ? sizes->unencoded_byte_array_data_bytes.value_or(0) : 0;
      bytes += std::max({static_cast<double>(chunk->total_uncompressed_size()), static_cast<double>(text_bytes),
                         4 * static_cast<double>(chunk->num_values())});
    }
    const double rows_that_fit = kBatchBytes / bytes * static_cast<double>(rows_left_in_group_);
    file_->set_batch_size(static_cast<int64_t>(std::clamp<double>(rows_that_fit, 1, kMaxBatchRows)));
    TAMP_ASSIGN(batches_, FromArrow(file_->GetRecordBatchReader({index}, leaves_)));
    return {};
  }

  std::shared_ptr<parquet::FileMetaData> metadata_;
  std::unique_ptr<parquet::arrow::FileReader> file_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  std::shared_ptr<arrow::Schema> schema_;
  std::vector<int> leaves_;
  int64_t rows_ = 0;
  int next_group_ = 0;
  int64_t rows_left_in_group_ = 0;
};

}  // namespace

Result<std::unique_ptr<ParquetReader>> OpenParquet(std::shared_ptr<FileReader> file,
                                                   const std::function<bool(const std::string& column)>& wanted) {
  InitializeArrow();
  TAMP_TRY(CheckMagic(*file));
  auto reader = std::make_unique<Reader>();
  TAMP_TRY(AsDamage(Guarded([&] { return reader->Open(std::move(file), wanted); })));
  return reader;
}

}  // namespace tamp
