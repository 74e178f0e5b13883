#pragma once

#include <arrow/io/type_fwd.h>
#include <parquet/metadata.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "common/columnar/narrow_column.h"
#include "common/columnar/raw_vector.h"

namespace tamp {

// A Parquet column chunk of dictionary codes. Arrow's writer would hash every value again, for its own dictionary or
// for statistics, and look for runs value by value.
class PackedColumn {
 public:
  // Takes one dictionary array of text whose entries are all in use, or integers on a grid of few steps. Gives nothing
  // for any other column.
  static std::optional<PackedColumn> From(std::span<const ArrayPtr> chunks);

  // Gives its size before compression. Throws what Parquet throws.
  int64_t Write(const std::shared_ptr<arrow::io::OutputStream>& sink,
                parquet::ColumnChunkMetaDataBuilder& metadata) const;

 private:
  explicit PackedColumn(const ArrayPtr& column);

  void TakeText(const arrow::DictionaryArray& column);
  void TakeIntegers(const NarrowColumn& column);

  int64_t rows_ = 0;
  std::shared_ptr<arrow::Buffer> validity_;  // A bit for each row; null if all are valid.
  RawVector<uint32_t> codes_;                // Of the rows that are not null.
  int32_t entries_ = 0;
  std::string dictionary_;  // This and the bounds are in Parquet's PLAIN encoding.
  std::string min_;
  std::string max_;
};

// Begins a data page of a flat column. `bits` is null where every row is valid.
void AppendLevels(const uint8_t* bits, size_t rows, std::string& page);

}  // namespace tamp
