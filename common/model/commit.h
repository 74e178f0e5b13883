#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/text.h"
#include "common/base/time.h"
#include "common/model/key_state.h"
#include "common/model/segment.h"
#include "common/model/stream_state.h"
#include "common/model/table_definition.h"

namespace tamp {

enum class Operation : uint8_t {
  kDefine,    // Creates the table, or changes its config or schema.
  kLoad,      // Adds new rows.
  kRewrite,   // Replaces segments with others made from them.
  kDelete,    // Removes segments on request.
  kExpire,    // Removes segments that are past retention.
  kDrop,      // Removes the table.
  kMaintain,  // Changes no row: plugin state, a key count, a stream position, or the fate of removed segments' files.
  kStage,     // Begins a replacement.
  kSwitch,    // Makes a replacement's segments the current ones.
  kRevert,    // Undoes a replacement, staged or switched.
  kUndelete,  // Brings back removed segments as they were.
};
inline constexpr std::array<std::string_view, 11> kOperationNames{
    "DEFINE", "LOAD", "REWRITE", "DELETE", "EXPIRE", "DROP", "MAINTAIN", "STAGE", "SWITCH", "REVERT", "UNDELETE"};
inline std::string_view OperationName(Operation operation) {
  return kOperationNames.at(static_cast<size_t>(operation));
}

// Key counts that a minion worked out afresh.
struct Recount {
  std::map<int32_t, int64_t> counts;  // By partition, as of the commit that carries them.
  KeyAudit audit;
};

// While a table is on hold, nothing of it expires or is deleted.
struct TableHold {
  bool held = false;
  std::string reason;
  Instant time;

  bool operator==(const TableHold&) const = default;
};

// Row ids, by a name that the holder defines.
using NamedRows = std::map<std::string, RowIds, std::less<>>;

// One atomic change to one table.
struct Commit {
  std::string id;
  Operation operation = Operation::kMaintain;
  Instant time;
  std::string author;  // The subtask or the job that asked for it.
  std::string caller;  // Who sent the request that made it, if one did.

  DefinitionPtr definition;  // Only for kDefine.
  std::vector<Segment> added;
  std::vector<std::string> removed;
  std::optional<Millis> keep_removed_for;  // Overrides the table's own period for these files; in a drop, for all.
  bool changes_rows = false;               // False when readers see the same rows before and after.

  std::vector<std::string> condemned;        // Removed segments whose files may now be deleted.
  std::vector<std::string> condemned_files;  // Likewise for files of no segment, by their paths under the root.
  std::vector<std::string> purged;           // Of both, those that are gone.
  std::optional<TableHold> hold;

  // Removed segments, by their keys in `TableState::retired`. A kUndelete makes them current again, and a load holds
  // their rows.
  std::vector<std::string> undeleted;

  // Entries to set in one task type's state, after emptying it if `reset_plugin_state`.
  std::string task_type;
  StringMap plugin_state;
  bool reset_plugin_state = false;

  std::string idempotency_key;   // A load's, if its sender gave one.
  uint64_t source_checksum = 0;  // Of the file that was loaded under that key.

  // The replacement that it stages, switches or reverts, or the set that it loads into or recounts. A load into the
  // current set leaves it empty.
  std::string set;
  std::vector<std::string> replace_from;  // For kStage.
  std::vector<std::string> replace_to;    // For kStage; for kSwitch, those of them that are kept.
  std::vector<std::string> forgotten;     // Replacements that can no longer be reverted. Their backups are removed.

  std::string uploaded_as;  // These three are a load's.
  std::string attempt_id;
  std::string minion;

  KeyChanges keys;               // In an indexed table: the signals that keep its counts.
  bool loses_key_count = false;  // In another keyed table: a rewrite after which the keys may be different ones.
  std::optional<Recount> recount;

  StreamPositions positions;  // Each takes the place of that partition's.
  std::optional<ConsumptionPause> pause;
  std::vector<std::string> dead_letter_files;

  std::optional<std::string> mark;  // The note of `task_type` on the added segments, and on those of `marked`.
  std::vector<std::string> marked;
  bool purges = false;         // A rewrite that removes rows which readers may have seen.
  bool alters_values = false;  // A rewrite that gives rows other values under the same ids.
  NamedRows moved;             // Of a load: the rows of another table that it brings in, by IdSpaceName.
};

}  // namespace tamp
