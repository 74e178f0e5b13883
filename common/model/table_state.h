#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "common/model/commit.h"

namespace tamp {

// The positions in a segment's file of the rows that readers did not see.
struct HiddenRows {
  RowIds superseded;
  RowIds deletes;

  bool operator==(const HiddenRows&) const = default;
};

// A segment that has left the table, and whose file is still kept.
struct RetiredSegment {
  Segment segment;
  Operation removed_by = Operation::kDelete;
  Instant removed_at;
  std::optional<Millis> keep_for;
  int64_t removed_in = -1;  // The first version without it. Formats before 3 do not say.
  // Set if it was deleted or expired from the current set, and so can be brought back.
  std::optional<HiddenRows> hidden;

  bool operator==(const RetiredSegment&) const = default;
};

// What a load with an idempotency key did, so that a repeat of it can be answered without loading again.
struct LoadReceipt {
  std::string key;
  uint64_t source_checksum = 0;
  std::vector<std::string> segments;
  int64_t rows = 0;

  bool operator==(const LoadReceipt&) const = default;
};

using SegmentMap = std::map<std::string, Segment, std::less<>>;

enum class ReplacementState : uint8_t { kInProgress, kCompleted, kReverted };

// One lineage entry: a set of segments that is staged, and then takes the place of current ones in one commit.
struct Replacement {
  ReplacementState state = ReplacementState::kInProgress;
  Instant time;  // When it took that state.
  int64_t version = -1;
  std::vector<std::string> from;   // Segments.
  std::vector<std::string> to;     // Names of uploads, each of which makes any number of segments.
  std::set<std::string> uploaded;  // Those of `to` that have arrived.
  std::vector<std::string> made;   // The segments that the switch made current.
  bool whole_table = false;        // The table was keyed, so the new set has keys of its own.

  // The set that is not the current one: the *future* while in progress, and the *backup* once completed.
  SegmentMap segments;
  KeyState keys;

  bool operator==(const Replacement&) const = default;
};

// The ids that an undeleted segment got in place of those that it had.
struct Renumbering {
  int32_t id_space = 0;
  int64_t first_row_id = 0;
  RowIds former;

  bool operator==(const Renumbering&) const = default;
};

// The result of applying commits 0 to `version`. A segment goes from live to retired, condemned and forgotten.
// Only one that is retired can come back.
struct TableState {
  static constexpr size_t kMaxReceipts = 10'000;
  static constexpr int32_t kNoPartition = -1;

  std::string root;  // The table's folder in the deep store. It holds a unique id, and also names the table's log.
  int64_t version = -1;
  DefinitionPtr definition;
  bool dropped = false;
  TableHold hold;
  std::set<std::string> removed_columns;  // Of those that a schema has dropped, the names in lower case.

  SegmentMap segments;
  KeyState keys;
  StreamState streams;
  std::map<std::string, Replacement, std::less<>> replacements;  // By id.

  // These go by a segment's name, or by its file where an upload chose the name, since that may come again.
  std::map<std::string, RetiredSegment, std::less<>> retired;
  StringMap condemned;  // To the file.

  std::map<int32_t, int64_t> next_row_id;                      // By partition, in a table that is not indexed.
  std::map<std::string, StringMap, std::less<>> plugin_state;  // By task type.
  std::deque<LoadReceipt> receipts;                            // The newest kMaxReceipts, oldest first.

  int64_t purged_in = -1;               // The version of the latest purge.
  int64_t indexed_since = -1;           // The version at which an indexed table's row ids last began at 0.
  std::vector<Renumbering> renumbered;  // In a REALTIME table, whose rows may have been moved under their former ids.
  NamedRows moved;                      // The rows of other tables that have been moved here, by IdSpaceName.

  const TableConfig& config() const { return definition->config; }
  const std::string& name() const { return definition->config.name; }
  const LoadReceipt* FindReceipt(std::string_view key) const;
};

// Why `commit` cannot follow `state`, if it cannot.
Status CheckCommit(const TableState& state, const Commit& commit);

// The only way that a table changes. It depends on its arguments alone, costs in proportion to the commit, and
// leaves `state` untouched when it refuses.
Status Apply(TableState& state, const Commit& commit);

// Gives the segments of a load the next row ids of their partitions.
void AssignRowIds(const TableState& state, Commit& load);

// The segments and the keys of a current, future or backup set.
struct SetView {
  const SegmentMap& segments;
  const KeyState& keys;

  // kUntracked where the table has no key or the count is not known.
  int64_t KeyCount(const TableDefinition& table) const;
};
inline SetView CurrentSet(const TableState& state) { return {state.segments, state.keys}; }
// By the name that its keys have. The empty name is the current set.
std::optional<SetView> FindSet(const TableState& state, std::string_view set);

}  // namespace tamp
