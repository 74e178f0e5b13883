#pragma once

#include <parquet/types.h>

#include <cstdint>

namespace parquet {
class ColumnChunkMetaData;
class RowGroupReader;
}  // namespace parquet

namespace tamp {

inline constexpr int64_t kReadBufferBytes = int64_t{128} << 10;

bool IsDictionaryEncoding(parquet::Encoding::type encoding);
bool HoldsOnlyCodes(const parquet::ColumnChunkMetaData& chunk);

// Estimates for one column of a row group. `as_codes` tells that it is read as a dictionary. Both may throw.

// The memory that its reader holds while it is open.
double OpenColumnBytes(const parquet::RowGroupReader& group, int leaf, bool as_codes);
// The memory that all its values take. Reads its dictionary where the footer does not tell.
double DecodedBytes(parquet::RowGroupReader& group, int leaf, bool as_codes);

}  // namespace tamp
