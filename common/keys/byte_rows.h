#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tamp::keys {

// One byte string for each row of a batch, end to end.
class ByteRows {
 public:
  size_t size() const { return ends_.size() - 1; }
  // The memory that it holds.
  int64_t bytes() const { return static_cast<int64_t>(bytes_.capacity() + ends_.capacity() * sizeof(size_t)); }
  std::string_view operator[](size_t row) const {
    return std::string_view(bytes_.data() + ends_[row], ends_[row + 1] - ends_[row]);
  }

 protected:
  std::string bytes_;
  std::vector<size_t> ends_{0};
};

}  // namespace tamp::keys
