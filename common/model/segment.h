#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/time.h"
#include "common/model/row_ids.h"

namespace tamp {

// Both ends are included.
struct TimeRange {
  Instant start;
  Instant end;

  bool operator==(const TimeRange&) const = default;
};

// Text that copies share. It never changes.
class SharedText {
 public:
  SharedText() = default;
  explicit SharedText(std::string text) : text_(std::make_shared<const std::string>(std::move(text))) {}

  std::string_view view() const { return text_ ? std::string_view(*text_) : ""; }
  bool operator==(const SharedText& other) const { return view() == other.view(); }

 private:
  std::shared_ptr<const std::string> text_;
};

// What a task type noted when it last went through a segment.
struct TaskMark {
  std::string note;
  Instant time;

  bool operator==(const TaskMark&) const = default;
};

// An immutable Parquet file of one table.
struct Segment {
  // Made of letters, digits, '_', '-' and '.'. Unique for the table's whole life, unless an upload chose it.
  std::string name;
  std::string file;  // Relative to the table's root.
  int64_t rows = 0;
  int64_t bytes = 0;
  uint64_t checksum = 0;
  std::optional<TimeRange> time;  // Absent where the rows have no time.

  // Set when all rows lie in one partition under `partition_scheme`, the table's scheme when the file was written.
  std::optional<int32_t> partition;
  std::string partition_scheme;
  std::optional<std::string> merge_level;
  int32_t minor_rewrites = 0;  // The most minor compactions that any of its rows has been through.

  Instant created;  // The committer sets it, unless a rewrite has kept its input's.
  // The table version with which the newest of its rows came in. A rewrite keeps the latest of its inputs', so what a
  // task type has seen can be told from what it has not. `Apply` sets it. It is 0 for one from before format 4.
  int64_t arrived_in = 0;

  // A loaded segment holds the ids from `first_row_id` on, which the committer sets. A rewrite that keeps its rows'
  // order keeps their ids in `kept_ids`. A merge-rollup's output has neither.
  std::optional<int64_t> first_row_id;
  RowIds kept_ids;

  std::string uploaded_as;  // The name that its file was uploaded under, if any.
  SharedText statistics;    // Bounds of its columns, as common/delta/statistics.h writes them. Empty if none are known.

  std::map<std::string, TaskMark, std::less<>> marks;  // By task type. A rewrite's output has only its own task's.

  // A row's position in the file is the rank of its id.
  RowIds ids() const { return first_row_id ? RowIds::Range(*first_row_id, rows) : kept_ids; }
  bool operator==(const Segment&) const = default;
};

}  // namespace tamp
