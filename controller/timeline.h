#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/model/table_state.h"

namespace tamp::controller {

// One segment, or several that would be drawn on top of each other.
struct TimelineMark {
  std::string name;  // Of the first.
  std::optional<std::string> merge_level;
  TimeRange time;  // That of its making, for a segment with no valid time.
  bool dated_by_creation = false;
  int64_t segments = 0;
  int64_t rows = 0;
  int64_t live_rows = 0;
  int64_t bytes = 0;
};

// Oldest first. A table with more than `most_apart` segments has those of like level, start and size taken together.
std::vector<TimelineMark> Timeline(const TableState& table, size_t most_apart);

}  // namespace tamp::controller
