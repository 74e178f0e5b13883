#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>

#include "common/base/time.h"
#include "common/model/row_ids.h"
#include "common/model/segment.h"

// What a table knows of its keys. A table is *keyed* if its schema has a primary key, and *indexed* if it is also an
// upsert or a dedup table. A table with no partition config has the one partition 0.
namespace tamp {

inline constexpr int64_t kUntracked = -1;
inline constexpr const char* kFirstSet = "first";

// A point in a partition's history, which a minion's key index can stand at.
struct LoadMark {
  std::string attempt_id;
  int64_t next_row_id = 0;  // After that load.

  bool operator==(const LoadMark&) const = default;
};

struct PartitionKeys {
  static constexpr size_t kMaxLoadMarks = 16;

  int64_t count = 0;  // Live keys. It means nothing unless the set is `counted`.

  // The rest is for indexed tables. A stored row is superseded, or a winning delete, or *live*: one of the three.
  // The last two are *valid*, and no key has more than one valid row.
  int64_t epoch = -1;  // The table version that last changed which rows are valid. A compaction does not.
  RowIds stored;
  RowIds superseded;  // Also the deletes that have expired.
  RowIds deletes;
  std::optional<double> largest_value;  // Of a single numeric comparison column.
  std::deque<LoadMark> loads;           // The latest kMaxLoadMarks, oldest first.

  std::string loader;  // The minion that made the latest one.

  int64_t next_row_id() const { return loads.empty() ? 0 : loads.back().next_row_id; }
  bool operator==(const PartitionKeys&) const = default;
};

// What the latest recount found.
struct KeyAudit {
  int64_t version = -1;  // That it read.
  Instant time;
  int64_t drift = 0;       // The sum over partitions of how far the stored count was off, either way.
  int64_t split_keys = 0;  // Keys that are live in more than one partition.

  bool operator==(const KeyAudit&) const = default;
};

// The keys of one *set* of segments: a table's current one, or a staged or replaced one. Each has its own row ids.
struct KeyState {
  std::string set = kFirstSet;  // Unique within the table, and safe in a file name.
  bool counted = false;
  std::map<int32_t, PartitionKeys> partitions;
  std::optional<KeyAudit> audit;

  // Table versions.
  int64_t epoch = -1;       // The table was redefined, or this set became or stopped being the current one.
  int64_t changed_at = -1;  // It was redefined, or a key of any partition may have changed.
  int64_t loaded_at = -1;

  std::string loader;  // The minion that made the latest load, and so has a warm index.

  // An empty one for a partition that has had no rows.
  const PartitionKeys& Of(int32_t partition) const;
  const PartitionKeys& Of(const Segment& segment) const { return Of(segment.partition.value_or(0)); }
  bool operator==(const KeyState&) const = default;
};

// What one commit does to one partition of an indexed table.
struct KeyChange {
  int64_t created = 0;  // Times that a key went from absent or deleted to live.
  int64_t deleted = 0;  // Times that a live key was deleted or removed.

  // The rest is for loads.
  RowIds superseded;  // Earlier rows and its own that lost, and deletes that have expired.
  RowIds deletes;     // Its own rows that are winning deletes at its end.
  std::optional<double> largest_value;

  bool operator==(const KeyChange&) const = default;
};
using KeyChanges = std::map<int32_t, KeyChange>;

// A segment's rows by their standing. In a table that is not indexed all are live.
struct RowStanding {
  int64_t live = 0;
  int64_t deletes = 0;
  int64_t superseded = 0;
};
RowStanding StandingOf(const Segment& segment, const KeyState& keys);

// The positions in the segment's file of the rows that are not live.
RowIds HiddenPositions(const Segment& segment, const KeyState& keys);

}  // namespace tamp
