#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/columnar/batch.h"

namespace tamp::keys {

// The primary keys of a batch's rows as bytes. Within one table, two rows have equal bytes exactly if their keys are
// equal; 0.0 and -0.0 are one value, and so are all NaNs. No stored format depends on them, but the key index does.
class RowKeys {
 public:
  // The batch is conformed, and has the key's columns under their names.
  static Result<RowKeys> Of(const arrow::RecordBatch& batch, const Schema& schema);

  size_t size() const { return ends_.size() - 1; }
  int64_t bytes() const { return static_cast<int64_t>(bytes_.capacity() + ends_.capacity() * sizeof(size_t)); }
  // Empty for a row with a null in its key, and for no other.
  std::string_view operator[](size_t row) const {
    return std::string_view(bytes_.data() + ends_[row], ends_[row + 1] - ends_[row]);
  }

 private:
  std::string bytes_;
  std::vector<size_t> ends_{0};
};

}  // namespace tamp::keys
