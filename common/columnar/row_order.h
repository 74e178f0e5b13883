#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <string_view>

#include "common/columnar/batch.h"
#include "common/columnar/code_ranking.h"

// The one order of conformed values. Null comes first. Numbers go by value, with -0.0 before 0.0 and every NaN equal
// and last. Strings go by UTF-16 unit, and bytes unsigned. Lists go by length, then element by element.
namespace tamp {

// Codes compare as their values do.
inline uint64_t OrderedCode(int64_t value) {
  return static_cast<uint64_t>(value) ^ uint64_t { 1 } << 63;
}
inline uint64_t OrderedCode(double value) {
  if (value != value) return std::numeric_limits<uint64_t>::max();
  const auto bits = std::bit_cast<uint64_t>(value);
  return bits >> 63 != 0 ? ~bits : bits | uint64_t{1} << 63;
}

// Negative, zero or positive, for two UTF-8 strings.
int CompareStrings(std::string_view a, std::string_view b);

// Groups and orders `rows` rows by these columns, the first being the most significant. Besides conformed arrays, it
// takes unsigned codes that are zero in null rows.
Result<Ranking> RankRows(std::span<const ArrayPtr> columns, size_t rows);

// Appends bytes that compare as the value does, whatever follows them.
void AppendSortKey(const arrow::Array& column, int64_t row, std::string& key);
// The same for a row of any integer type that holds this value.
void AppendSortKey(int64_t value, std::string& key);

}  // namespace tamp
