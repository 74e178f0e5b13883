#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/base/time.h"

namespace tamp {

// Both ends are included.
struct TimeRange {
  Instant start;
  Instant end;

  bool operator==(const TimeRange&) const = default;
};

// An immutable Parquet file of one table.
struct Segment {
  std::string name;  // Unique for the table's whole life, and made of letters, digits, '_' and '-'.
  std::string file;  // Relative to the table's root.
  int64_t rows = 0;
  int64_t bytes = 0;
  uint64_t checksum = 0;
  std::optional<TimeRange> time;  // Absent where the rows have no time.

  // Set when all rows lie in one partition under `partition_scheme`, the table's scheme when the file was written.
  std::optional<int32_t> partition;
  std::string partition_scheme;
  std::optional<std::string> merge_level;

  // The committer sets these two. A loaded segment holds the ids from `first_row_id` on; a merged one has none.
  Instant created;
  std::optional<int64_t> first_row_id;

  bool operator==(const Segment&) const = default;
};

}  // namespace tamp
