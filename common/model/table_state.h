#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "common/model/commit.h"

namespace tamp {

// A segment that has left the table, and whose file is still kept.
struct RetiredSegment {
  Segment segment;
  Operation removed_by = Operation::kDelete;
  Instant removed_at;
  std::optional<Millis> keep_for;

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

// The result of applying commits 0 to `version`. A segment moves one way: live, retired, condemned, forgotten.
struct TableState {
  static constexpr size_t kMaxReceipts = 10'000;
  static constexpr int32_t kNoPartition = -1;

  std::string root;  // The table's folder in the deep store. It holds a unique id, and also names the table's log.
  int64_t version = -1;
  DefinitionPtr definition;
  bool dropped = false;

  std::map<std::string, Segment, std::less<>> segments;
  std::map<std::string, RetiredSegment, std::less<>> retired;
  StringMap condemned;  // Segment name to file.

  std::map<int32_t, int64_t> next_row_id;                      // By partition.
  std::map<std::string, StringMap, std::less<>> plugin_state;  // By task type.
  std::deque<LoadReceipt> receipts;                            // The newest kMaxReceipts, oldest first.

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
void AssignRowIds(const TableState& state, std::vector<Segment>& loaded);

}  // namespace tamp
