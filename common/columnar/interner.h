#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/columnar/batch.h"
#include "common/columnar/raw_vector.h"

namespace tamp {

// Numbers distinct strings in the order of their first appearance.
class Interner {
 public:
  int32_t size() const { return static_cast<int32_t>(offsets_.size() - 1); }
  // About the memory that it takes for so much text.
  static int64_t BytesFor(int64_t entries, int64_t text_bytes) { return 40 * entries + text_bytes; }
  int64_t bytes() const { return BytesFor(size(), std::ssize(bytes_)); }

  // Replaces each row of `texts` that is named in `rows` by the number of its text.
  void Add(const arrow::BinaryArray& texts, std::span<int32_t> rows);

  // The strings, by number.
  Result<std::shared_ptr<arrow::ArrayData>> Finish(const std::shared_ptr<arrow::DataType>& type) const;

 private:
  struct Slot {
    uint32_t hash = 0;
    int32_t id = -1;
  };

  std::string_view Text(int32_t id) const { return {bytes_.data() + offsets_[id], offsets_[id + 1] - offsets_[id]}; }
  int32_t AddHashed(std::string_view text, uint32_t hash);
  void Grow();

  RawVector<Slot> slots_{256, Slot()};
  std::vector<size_t> offsets_{0};
  std::string bytes_;
};

}  // namespace tamp
