#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/columnar/batch.h"
#include "common/columnar/raw_vector.h"

// Integers and text as unsigned codes of one, two or four bytes. Sorts move a fraction of the bytes in this form, and
// far more rows fit in memory.
namespace tamp {

// What the codes of a column stand for.
struct Scale {
  std::shared_ptr<arrow::DataType> type;  // Of the conformed array.
  uint64_t codes = 0;                     // Every code is below this.

  // An integer is `base + step * code`, in arithmetic that wraps.
  uint64_t base = 0;
  uint64_t step = 1;

  // A text is an entry of `dictionary`.
  ArrayPtr dictionary;
  RawVector<uint32_t> entry_of_code;  // Empty where each code is its entry's place.
  bool sorted_dictionary = false;     // Its entries are distinct, and in order.
};

struct NarrowColumn {
  ArrayPtr codes;                      // Zero in a null row. Without a scale, this is the conformed array itself.
  std::shared_ptr<const Scale> scale;  // Null for a column that has no codes.
};
using NarrowRows = std::vector<NarrowColumn>;

// A batch's columns as they are, with no scales.
NarrowRows AsNarrowRows(const arrow::RecordBatch& batch);
std::vector<ArrayPtr> CodesOf(std::span<const NarrowColumn> columns);

// Joins chunks of integers, as codes that order as their values do. Nothing for other types, or where no bytes would
// be saved.
std::optional<NarrowColumn> NarrowIntegers(std::span<const NarrowColumn> chunks);

// Joins chunks of any type, as codes where that is possible. Those of text order as their values do if `ordered`.
Result<NarrowColumn> JoinNarrow(std::span<const NarrowColumn> chunks, bool ordered);

// The same text, with `new_codes[code]` on `scale` in place of each code. The new ones are below `codes`.
NarrowColumn Recode(const NarrowColumn& column, std::span<const uint32_t> new_codes, uint64_t codes,
                    std::shared_ptr<const Scale> scale);

// These give conformed arrays again.
ArrayPtr ValuesOf(const NarrowColumn& column);
BatchPtr ValuesOf(const NarrowRows& rows);
Result<ArrayPtr> JoinValues(std::span<const NarrowColumn> chunks);

// How many bytes more a row takes as values than as codes.
int64_t SavedBytesPerRow(const NarrowRows& rows);

// The same bytes as for the row's value.
void AppendSortKey(const NarrowColumn& column, int64_t row, std::string& key);

}  // namespace tamp
