#include "common/columnar/chunk_copy.h"

#include <arrow/array/array_primitive.h>
#include <arrow/array/util.h>
#include <arrow/io/memory.h>
#include <arrow/type.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>
#include <parquet/file_writer.h>
#include <parquet/statistics.h>

#include <algorithm>
#include <array>

#include "common/columnar/arrow_file.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/parquet_costs.h"
#include "common/columnar/segment_format.h"
#include "common/columnar/time_column.h"

namespace tamp {
namespace {

using parquet::Encoding;

// Those that segments have anyway, and so every reader of them knows.
constexpr std::array kSegmentEncodings{Encoding::PLAIN,
                                       Encoding::PLAIN_DICTIONARY,
                                       Encoding::RLE_DICTIONARY,
                                       Encoding::DELTA_LENGTH_BYTE_ARRAY,
                                       Encoding::DELTA_BYTE_ARRAY,
                                       Encoding::DELTA_BINARY_PACKED};

bool IsReal(const FieldSpec& field) { return field.type == DataType::kFloat || field.type == DataType::kDouble; }

// Whether its values order as their times do.
bool CountsTime(const FieldSpec& field) {
  const bool integers = field.type == DataType::kInt || field.type == DataType::kLong;
  return field.type == DataType::kTimestamp || (integers && field.time_format->kind() == TimeFormat::Kind::kEpoch);
}

// Whether a load would store any value of the column's Parquet type as it is.
bool TakesAnyValue(const FieldSpec& field) {
  if (field.type == DataType::kJson || field.type == DataType::kUuid || field.max_length) return false;
  return field.time_format ? CountsTime(field) : !IsReal(field) || field.kind == FieldKind::kMetric;
}

bool HasSegmentFormat(const parquet::ColumnChunkMetaData& chunk, int64_t file_bytes) {
  const auto is_usual = [](const parquet::PageEncodingStats& pages) {
    return pages.page_type != parquet::PageType::DATA_PAGE_V2 &&
           std::ranges::count(kSegmentEncodings, pages.encoding) > 0;
  };
  const int64_t start = StartOfChunk(chunk);
  const int64_t bytes = chunk.total_compressed_size();
  const bool in_file = start >= std::ssize(kParquetMagic) && bytes > 0 && bytes <= file_bytes - start &&
                       chunk.data_page_offset() >= start && chunk.data_page_offset() - start < bytes;
  return in_file && chunk.file_path().empty() && chunk.compression() == parquet::Compression::ZSTD &&
         !chunk.encoding_stats().empty() && std::ranges::all_of(chunk.encoding_stats(), is_usual);
}

bool HasNoNull(const parquet::ColumnChunkMetaData& chunk) {
  const auto known = chunk.is_stats_set() ? chunk.encoded_statistics() : nullptr;
  return known && known->has_null_count && known->null_count == 0;
}

// Nothing unless every row has a valid time.
std::optional<TimeRange> TimesOf(const parquet::ColumnChunkMetaData& chunk, const FieldSpec& field) {
  if (!CountsTime(field) || !HasNoNull(chunk)) return std::nullopt;
  const auto known = chunk.encoded_statistics();
  const auto width = static_cast<size_t>(StorageType(field)->byte_width());
  if (!known->has_min || !known->has_max || known->min().size() != width || known->max().size() != width)
    return std::nullopt;
  const auto bounds =
      arrow::ArrayData::Make(StorageType(field), 2, {nullptr, arrow::Buffer::FromString(known->min() + known->max())});
  const auto times = ToEpochMs(arrow::MakeArray(bounds), field);
  const std::optional<TimeRange> range = times.ok() ? RangeOf(**times) : std::nullopt;
  return range && IsValidTime(range->start) && IsValidTime(range->end) ? range : std::nullopt;
}

// Empty unless the file has each of the segment's columns, and no other.
std::vector<int> MatchingLeaves(const parquet::SchemaDescriptor& stored, const parquet::SchemaDescriptor& wanted) {
  if (stored.num_columns() != wanted.num_columns()) return {};
  std::vector<int> leaves;
  for (int i = 0; i < wanted.num_columns(); ++i) {
    const int leaf = leaves.emplace_back(stored.ColumnIndex(wanted.Column(i)->path()->ToDotString()));
    if (leaf < 0 || !stored.GetColumnRoot(leaf)->Equals(wanted.GetColumnRoot(i))) return {};
  }
  return leaves;
}

// Read as if they were not compressed, pages show their headers at next to no cost.
void CheckPages(const std::shared_ptr<arrow::Buffer>& bytes, const parquet::ColumnChunkMetaData& chunk,
                const parquet::ColumnDescriptor& column) {
  parquet::ReaderProperties properties;
  properties.set_page_checksum_verification(true);
  const auto stream = std::make_shared<arrow::io::BufferReader>(bytes);
  const auto pages =
      parquet::PageReader::Open(stream, chunk.num_values(), parquet::Compression::UNCOMPRESSED, properties, column);
  int64_t values = 0;
  while (const auto page = pages->NextPage()) {
    if (const auto* data = dynamic_cast<const parquet::DataPage*>(page.get())) values += data->num_values();
  }
  if (values != chunk.num_values() || stream->Tell().ValueOr(0) != bytes->size())
    throw parquet::ParquetException("the pages of a column do not add up to what the footer states");
}

}  // namespace

Result<std::optional<CopyableFile>> CopyableFile::Open(std::shared_ptr<FileReader> file, const TableDefinition& table,
                                                       const CopyRules& rules) {
  const std::vector<FieldSpec>& fields = table.schema.fields;
  if (!rules.conformed &&
      (table.pipeline || table.config.continue_on_error || !std::ranges::all_of(fields, TakesAnyValue)))
    return std::nullopt;
  CopyableFile copy;
  copy.file_ = std::move(file);
  copy.conformed_ = rules.conformed;
  copy.schema_ = StorageSchema(table.schema, {});
  TAMP_ASSIGN(const auto wanted, ToParquetSchema(*copy.schema_));
  const Result<bool> fits = Guarded([&]() -> Result<bool> {
    const auto reader = parquet::ParquetFileReader::Open(AsArrowFile(copy.file_));
    copy.footer_ = reader->metadata();
    copy.leaves_ = MatchingLeaves(*copy.footer_->schema(), *wanted);
    if (copy.leaves_.empty()) return false;
    for (int index = 0; index < copy.footer_->num_row_groups(); ++index) {
      const auto stored = copy.footer_->RowGroup(index);
      RowGroup& group = copy.row_groups_.emplace_back(RowGroup{stored->num_rows()});
      double bytes = 0;
      for (size_t i = 0; i < fields.size(); ++i) {
        const auto chunk = stored->ColumnChunk(copy.leaves_[i]);
        if (group.rows <= 0 || !HasSegmentFormat(*chunk, copy.file_->size())) return false;
        if (!fields[i].multi_value && chunk->num_values() != group.rows) return false;
        if (!rules.conformed && table.FillValue(fields[i]) && !HasNoNull(*chunk)) return false;
        if (&fields[i] == table.time_field()) group.time = TimesOf(*chunk, fields[i]);
        bytes +=
            DecodedBytes(*reader->RowGroup(index), copy.leaves_[i], !fields[i].multi_value && HoldsOnlyCodes(*chunk));
      }
      if (bytes > static_cast<double>(rules.most_bytes) || (table.time_field() != nullptr && !group.time)) return false;
    }
    return std::ranges::any_of(copy.row_groups_, [&](const RowGroup& group) { return group.rows >= rules.least_rows; });
  });
  // The reader has better words for a damaged file.
  if (fits.status().code() == Code::kInvalid) return std::nullopt;
  TAMP_TRY(fits);
  return *fits ? std::optional(std::move(copy)) : std::nullopt;
}

Result<std::shared_ptr<arrow::Buffer>> CopyableFile::Read(size_t row_group) const {
  auto bytes = Guarded([&] { return Assemble(static_cast<int>(row_group)); });
  return bytes.status().code() == Code::kInvalid ? std::move(bytes).In("the Parquet file is damaged")
                                                 : std::move(bytes);
}

Result<std::shared_ptr<arrow::Buffer>> CopyableFile::Assemble(int row_group) const {
  TAMP_ASSIGN(const auto descriptor, ToParquetSchema(*schema_));
  const auto footer = MakeFooter(*descriptor);
  const auto stored = footer_->RowGroup(row_group);
  parquet::RowGroupMetaDataBuilder& group = *footer->AppendRowGroup();
  group.set_num_rows(stored->num_rows());
  int64_t end = std::ssize(kParquetMagic);
  for (int i = 0; i < std::ssize(leaves_); ++i) {
    const auto chunk = stored->ColumnChunk(leaves_[i]);
    // Other writers leave NaN out of their bounds, and a reader that trusts those would skip its rows.
    const bool real = chunk->type() == parquet::Type::FLOAT || chunk->type() == parquet::Type::DOUBLE;
    DescribeMovedChunk(*chunk, end, conformed_ || (!real && chunk->is_stats_set()), *group.NextColumnChunk());
    end += chunk->total_compressed_size();
  }
  group.Finish(stored->total_byte_size());
  TAMP_ASSIGN(const auto sink, FromArrow(arrow::io::BufferOutputStream::Create()));
  parquet::WriteFileMetaData(*footer->Finish(), sink.get());
  TAMP_ASSIGN(const auto tail, FromArrow(sink->Finish()));

  TAMP_ASSIGN(std::shared_ptr<arrow::Buffer> whole, FromArrow(arrow::AllocateBuffer(end + tail->size())));
  char* const first = whole->mutable_data_as<char>();
  char* out = std::ranges::copy(kParquetMagic, first).out;
  for (const int leaf : leaves_) {
    const auto chunk = stored->ColumnChunk(leaf);
    const int64_t bytes = chunk->total_compressed_size();
    TAMP_TRY(file_->ReadAt(StartOfChunk(*chunk), {out, static_cast<size_t>(bytes)}));
    CheckPages(arrow::SliceBuffer(whole, out - first, bytes), *chunk, *footer_->schema()->Column(leaf));
    out += bytes;
  }
  std::ranges::copy(std::string_view(*tail), out);
  return whole;
}

}  // namespace tamp
