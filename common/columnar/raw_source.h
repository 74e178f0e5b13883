#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/columnar/bad_values.h"
#include "common/columnar/batch.h"

namespace tamp {

// Rows as a file holds them, before any rule of the table is applied.
struct RawBatch {
  int64_t rows = 0;
  std::vector<ArrayPtr> columns;  // One per schema field, then per hidden column. Null where the file lacks it.
  std::vector<int64_t> lines;     // Where each row starts, in a text file.
  BadValues malformed;            // Rows that could not be split into columns.
};

// One input format. Errors do not name the file.
class RawSource {
 public:
  virtual ~RawSource() = default;

  // Nothing after the last batch.
  virtual Result<std::optional<RawBatch>> Next() = 0;
  virtual double fraction_read() const = 0;
  virtual std::vector<std::string> warnings() const = 0;
};

}  // namespace tamp
