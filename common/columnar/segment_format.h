#pragma once

#include <parquet/column_writer.h>
#include <parquet/metadata.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/columnar/batch.h"

// How a segment's Parquet is laid out, for the files that write its parts. These throw what Parquet throws.
namespace tamp {

inline constexpr std::string_view kParquetMagic = "PAR1";
inline constexpr int64_t kPageRows = 65'536;

std::shared_ptr<arrow::Schema> StorageSchema(const Schema& schema, const std::vector<std::string>& hidden_columns);
Result<std::shared_ptr<parquet::SchemaDescriptor>> ToParquetSchema(const arrow::Schema& schema);

void SetSegmentFormat(parquet::WriterProperties::Builder& properties);
std::unique_ptr<parquet::FileMetaDataBuilder> MakeFooter(const parquet::SchemaDescriptor& schema);
std::unique_ptr<parquet::PageWriter> OpenSegmentPages(const std::shared_ptr<arrow::io::OutputStream>& sink,
                                                      parquet::ColumnChunkMetaDataBuilder& metadata);
void SetStatistics(parquet::EncodedStatistics statistics, parquet::ColumnChunkMetaDataBuilder& metadata);
// From the bytes of a chunk's least and greatest value. A very long text gives a short bound instead.
void SetExactBounds(std::string_view min, std::string_view max, int64_t nulls,
                    parquet::ColumnChunkMetaDataBuilder& metadata);

// A text of about `max_bytes` at most that is not below `text`, if there is one. Valid UTF-8 stays valid.
std::optional<std::string> ShortUpperBound(std::string_view text, size_t max_bytes);
// Parquet drops a bound that is very long. This puts a short one, which is not exact, in the place of each that is
// gone.
void AddShortBounds(std::string_view min, std::string_view max, parquet::EncodedStatistics& statistics);

int64_t StartOfChunk(const parquet::ColumnChunkMetaData& chunk);
// Describes a column chunk as lying at `position` of another file.
void DescribeMovedChunk(const parquet::ColumnChunkMetaData& from, int64_t position, bool with_statistics,
                        parquet::ColumnChunkMetaDataBuilder& to);
// The same for a chunk of `file`, and gives the bytes to put there.
std::string_view MoveChunk(const arrow::Buffer& file, const parquet::ColumnChunkMetaData& from, int64_t position,
                           parquet::ColumnChunkMetaDataBuilder& to);

}  // namespace tamp
