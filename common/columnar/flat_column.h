#pragma once

#include <parquet/type_fwd.h>

#include <cstdint>
#include <memory>

#include "common/columnar/batch.h"

namespace parquet {
class RowGroupReader;
}

namespace tamp {

// One chunk of a top-level column of numbers or text, decoded from its pages straight into arrays. Arrow's own reader
// would also expand the levels of pages that have no null, hash every dictionary again, and copy through builders.
class FlatColumn {
 public:
  // Null for a column that is of another kind, or whose `type` takes a conversion. Both throw what Parquet throws.
  static std::unique_ptr<FlatColumn> Open(parquet::RowGroupReader& group, int leaf,
                                          const std::shared_ptr<arrow::DataType>& type);
  virtual ~FlatColumn() = default;

  // The next rows, as a valid array.
  virtual ArrayPtr Read(int64_t rows) = 0;
  // Passes over the next rows, and gives how many are null. It throws where Read would, and for a string that is not
  // UTF-8.
  virtual int64_t Skim(int64_t rows) = 0;
};

}  // namespace tamp
