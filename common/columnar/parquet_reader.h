#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/columnar/batch.h"
#include "common/columnar/read_room.h"
#include "common/deepstore/deep_store.h"

namespace tamp {

// Any writer's Parquet file, with columns in the types that Arrow gives them.
class ParquetReader : public BatchReader {
 public:
  // Of the chosen columns. A string or binary column that the file holds in dictionaries is read as a dictionary.
  virtual std::shared_ptr<arrow::Schema> schema() const = 0;
  virtual int64_t rows() const = 0;
  // What cannot be read exactly.
  virtual std::vector<std::string> warnings() const = 0;

  // Before the first batch: decode only the row groups for which this is true. Positions count from 0 in the file.
  virtual void ChooseRowGroups(std::function<bool(int64_t first_position, int64_t rows)> wanted) = 0;
  // Just past the last row that was read.
  virtual int64_t position() const = 0;
};

// Reads the top-level columns for which `wanted` is true, on the calling thread and in bounded memory.
// Errors do not name the file: callers do.
Result<std::unique_ptr<ParquetReader>> OpenParquet(std::shared_ptr<FileReader> file,
                                                   const std::function<bool(const std::string& column)>& wanted,
                                                   ReadRoom room = {});

struct ParquetOutline {
  int64_t rows = 0;
  std::vector<std::string> columns;  // At the top level.
};
// From the footer alone, at a fraction of the cost of opening it.
Result<ParquetOutline> OutlineParquet(std::shared_ptr<FileReader> file);

}  // namespace tamp
