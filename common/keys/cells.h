#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/columnar/batch.h"
#include "common/keys/byte_rows.h"

// Rows as bytes, for the key index and for spilled records. A row is one *cell* for each of some columns, end to end.
// A cell is a varint, 0 for null and else 1 more than the size of the value that follows:
//   integers, booleans, timestamps and unscaled decimals: two's complement, low byte first, in the fewest bytes;
//   FLOAT and DOUBLE: 4 and 8 bytes; text and bytes: themselves; a list: the cells of its elements.
// The key index stores them, so a change here needs a new version of its format.
namespace tamp::keys {

using Int128 = __int128_t;

// A value's bytes, or null.
using Cell = std::optional<std::string_view>;

// Takes the first cell off `cells`, which has one.
inline Cell TakeCell(std::string_view& cells) {
  size_t tag = 0;
  for (int shift = 0;; shift += 7) {
    TAMP_CHECK(!cells.empty());
    const auto byte = static_cast<uint8_t>(cells.front());
    cells.remove_prefix(1);
    tag |= size_t{byte & 0x7fU} << shift;
    if (byte < 0x80) break;
  }
  if (tag == 0) return std::nullopt;
  TAMP_CHECK(tag - 1 <= cells.size());
  const std::string_view value = cells.substr(0, tag - 1);
  cells.remove_prefix(value.size());
  return value;
}

void AppendCell(Cell cell, std::string& cells);
void AppendInteger(Int128 value, std::string& cells);
// `type` is FLOAT or DOUBLE.
void AppendReal(double value, DataType type, std::string& cells);
Int128 IntegerOf(std::string_view value);
double RealOf(std::string_view value);

// Negative, zero or positive, for two single values. It is the order of row_order.h, except that -0.0 equals 0.0.
int CompareCells(Cell a, Cell b, DataType type);

// The cells of a batch's rows.
class RowCells : public ByteRows {
 public:
  // The batch is conformed, and has these columns under their names. With none, every row is empty.
  static RowCells Of(const arrow::RecordBatch& batch, std::span<const FieldSpec> fields);
};

// Keys and cells spell out what a dictionary holds once. This cuts a batch into slices in which these columns grow by
// about `max_bytes` at most.
std::vector<BatchPtr> SlicesToSpellOut(const BatchPtr& batch, std::span<const std::string> columns, int64_t max_bytes);

// The way back: one conformed array for each of the fields that the rows were encoded with.
Result<std::vector<ArrayPtr>> ColumnsOfCells(std::span<const std::string_view> rows, std::span<const FieldSpec> fields);

}  // namespace tamp::keys
