#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "common/columnar/interner.h"
#include "common/columnar/narrow_column.h"

namespace tamp {

// One dictionary for each text column of a job, as far as its memory goes. Rows that use these keep none of their own,
// and are joined and ordered again without a look at their text.
class SharedTexts {
 public:
  explicit SharedTexts(int64_t memory_bytes) : memory_bytes_(memory_bytes), free_bytes_(memory_bytes) {}

  // Gives a column of text that depends on no dictionary but a shared one: in its codes, or else as a conformed array.
  // Until Seal, such codes can only be kept. Safe from any thread.
  NarrowColumn Share(size_t index, const NarrowColumn& column);

  // Sorts the dictionaries, which take no more text from now on.
  Status Seal();

 private:
  struct Column {
    Interner texts;
    std::shared_ptr<Scale> scale = std::make_shared<Scale>();
  };

  const int64_t memory_bytes_;
  std::mutex mutex_;
  int64_t free_bytes_;
  std::map<size_t, Column> columns_;
};

}  // namespace tamp
