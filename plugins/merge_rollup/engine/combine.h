#pragma once

#include <cstdint>
#include <vector>

#include "common/columnar/narrow_column.h"
#include "plugins/merge_rollup/engine/layout.h"

namespace tamp::merge_rollup {

struct Combined {
  NarrowRows rows;
  int64_t folded_rows = 0;  // Folded into others, less the rows that sums too large for one row then needed.
};

// Sorts rows into the layout's order, in memory and stably, and combines equal ones as its merge type says. Applying it
// to its own results, in order, gives what applying it once to all their inputs would. There is at least one row.
Result<Combined> SortAndCombine(std::vector<NarrowRows> parts, const Layout& layout);

// About the most memory that it needs for rows of this size.
constexpr int64_t SortBytes(int64_t rows, int64_t bytes) { return 2 * bytes + 40 * rows; }

}  // namespace tamp::merge_rollup
