#include "common/columnar/segment_format.h"

#include <arrow/type.h>
#include <parquet/arrow/schema.h>
#include <parquet/size_statistics.h>
#include <parquet/statistics.h>

#include <map>

#include "common/base/text.h"
#include "common/columnar/arrow_status.h"

namespace tamp {
namespace {

constexpr parquet::Compression::type kCodec = parquet::Compression::ZSTD;
constexpr int kCodecLevel = 1;
constexpr size_t kShortBoundBytes = 64;
constexpr std::string_view kLastCharacter = "\xf4\x8f\xbf\xbf";  // U+10FFFF

}  // namespace

std::shared_ptr<arrow::Schema> StorageSchema(const Schema& schema, const std::vector<std::string>& hidden_columns) {
  arrow::FieldVector fields;
  for (const FieldSpec& field : schema.fields) fields.push_back(arrow::field(field.name, StorageType(field)));
  for (const std::string& name : hidden_columns) fields.push_back(arrow::field(name, arrow::int64()));
  return arrow::schema(std::move(fields));
}

void SetSegmentFormat(parquet::WriterProperties::Builder& properties) {
  properties.compression(kCodec)
      ->compression_level(kCodecLevel)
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

std::unique_ptr<parquet::FileMetaDataBuilder> MakeFooter(const parquet::SchemaDescriptor& schema) {
  parquet::WriterProperties::Builder properties;
  SetSegmentFormat(properties);
  return parquet::FileMetaDataBuilder::Make(&schema, properties.build());
}

std::unique_ptr<parquet::PageWriter> OpenSegmentPages(const std::shared_ptr<arrow::io::OutputStream>& sink,
                                                      parquet::ColumnChunkMetaDataBuilder& metadata) {
  return parquet::PageWriter::Open(
      sink, kCodec, &metadata, /*row_group_ordinal=*/-1, /*column_chunk_ordinal=*/-1, arrow::default_memory_pool(),
      /*buffered_row_group=*/false, /*header_encryptor=*/nullptr,
      /*data_encryptor=*/nullptr, /*page_write_checksum_enabled=*/false,
      /*column_index_builder=*/nullptr, /*offset_index_builder=*/nullptr, parquet::CodecOptions(kCodecLevel));
}

void SetStatistics(parquet::EncodedStatistics statistics, parquet::ColumnChunkMetaDataBuilder& metadata) {
  statistics.set_is_signed(metadata.descr()->sort_order() == parquet::SortOrder::SIGNED);
  metadata.SetStatistics(statistics);
}

void SetExactBounds(std::string_view min, std::string_view max, int64_t nulls,
                    parquet::ColumnChunkMetaDataBuilder& metadata) {
  parquet::EncodedStatistics statistics;
  statistics.set_min(std::string(min)).set_max(std::string(max)).set_null_count(nulls);
  statistics.is_min_value_exact = statistics.is_max_value_exact = true;
  statistics.ApplyStatSizeLimits(parquet::DEFAULT_MAX_STATISTICS_SIZE);
  AddShortBounds(min, max, statistics);
  SetStatistics(std::move(statistics), metadata);
}

std::optional<std::string> ShortUpperBound(std::string_view text, size_t max_bytes) {
  std::string bound(Prefix(text, max_bytes));
  if (bound.size() < text.size()) bound += kLastCharacter;
  return bound < text ? std::nullopt : std::optional(std::move(bound));
}

void AddShortBounds(std::string_view min, std::string_view max, parquet::EncodedStatistics& statistics) {
  if (!statistics.has_min) statistics.set_min(std::string(Prefix(min, kShortBoundBytes))).is_min_value_exact = false;
  const std::optional<std::string> bound = statistics.has_max ? std::nullopt : ShortUpperBound(max, kShortBoundBytes);
  if (bound) statistics.set_max(*bound).is_max_value_exact = false;
}

int64_t StartOfChunk(const parquet::ColumnChunkMetaData& chunk) {
  return chunk.has_dictionary_page() ? chunk.dictionary_page_offset() : chunk.data_page_offset();
}

void DescribeMovedChunk(const parquet::ColumnChunkMetaData& from, int64_t position, bool with_statistics,
                        parquet::ColumnChunkMetaDataBuilder& to) {
  if (const auto statistics = with_statistics ? from.encoded_statistics() : nullptr) SetStatistics(*statistics, to);
  if (const auto sizes = from.size_statistics()) to.SetSizeStatistics(*sizes);
  std::map<parquet::Encoding::type, int32_t> dictionary_pages;
  std::map<parquet::Encoding::type, int32_t> data_pages;
  for (const parquet::PageEncodingStats& pages : from.encoding_stats()) {
    (pages.page_type == parquet::PageType::DICTIONARY_PAGE ? dictionary_pages : data_pages)[pages.encoding] =
        pages.count;
  }
  const bool coded = from.has_dictionary_page();
  const int64_t start = StartOfChunk(from);
  to.Finish(
      from.num_values(), coded ? position : 0, /*index_page_offset=*/-1, from.data_page_offset() - start + position,
      from.total_compressed_size(), from.total_uncompressed_size(), coded,
      /*dictionary_fallback=*/coded && data_pages.contains(parquet::Encoding::PLAIN), dictionary_pages, data_pages);
}

std::string_view MoveChunk(const arrow::Buffer& file, const parquet::ColumnChunkMetaData& from, int64_t position,
                           parquet::ColumnChunkMetaDataBuilder& to) {
  DescribeMovedChunk(from, position, /*with_statistics=*/true, to);
  return std::string_view(file).substr(StartOfChunk(from), from.total_compressed_size());
}

}  // namespace tamp
