#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "common/model/segment.h"

namespace tamp::distinct_values {

// Which rows have been published: all of a segment that arrived by `version`, and those with a lower id than
// `next_row_ids` has for their partition. The ids tell the old rows in a compaction's output from the new.
struct Cursor {
  int64_t version = -1;
  std::map<int32_t, int64_t> next_row_ids;

  int64_t NextRowId(const Segment& segment) const;
  auto operator<=>(const Cursor&) const = default;
};

// The partition under which a cursor has the segment's ids.
inline int32_t IdSpaceOf(const Segment& segment) { return segment.partition.value_or(-1); }

// One column's entry in the task type's state. It is a stored format.
struct ColumnProgress {
  std::string destination;  // The cluster and the topic.
  int64_t begun_in = 0;     // The table version at which the feed began, or began again.
  Cursor cursor;
};

// In the task type's state, a column's progress. In a subtask's configs, the progress that it starts from.
inline std::string ColumnKey(std::string_view column) { return "column." + std::string(column); }
// In the task type's state: the minion whose cache is warm.
inline constexpr const char* kMinionKey = "minion";

std::string WriteProgress(const ColumnProgress& progress);
Result<ColumnProgress> ReadProgress(std::string_view text);

}  // namespace tamp::distinct_values
