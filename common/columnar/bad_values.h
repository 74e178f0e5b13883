#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tamp {

// A value that does not fit its column. The problem quotes the value, and names neither the column nor the row.
struct BadValue {
  int64_t index = 0;
  std::string problem;
};

// Functions that fill this put a null in each such value's place and carry on, so that callers may drop its row.
using BadValues = std::vector<BadValue>;

}  // namespace tamp
