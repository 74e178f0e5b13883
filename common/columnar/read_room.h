#pragma once

#include <atomic>
#include <cstdint>
#include <limits>
#include <string>

namespace tamp {

// What a reader of Parquet may hold beside its batch. It needs a page and a dictionary for each open column, so a row
// group that needs more than `bytes` is read a few columns at a time, by way of a scratch file.
struct ReadRoom {
  int64_t bytes = std::numeric_limits<int64_t>::max();
  std::string scratch_dir;
  const std::atomic<bool>* cancelled = nullptr;
};

}  // namespace tamp
