#pragma once

#include <parquet/column_writer.h>
#include <parquet/metadata.h>

#include <cstdint>
#include <memory>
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

// Describes a column chunk of `file` as lying at `position` of another file, and gives the bytes to put there.
std::string_view MoveChunk(const arrow::Buffer& file, const parquet::ColumnChunkMetaData& from, int64_t position,
                           parquet::ColumnChunkMetaDataBuilder& to);

}  // namespace tamp
