#include "common/model/key_ledger.h"

#include <algorithm>

namespace tamp {
namespace {

// The ids that one commit takes out of one partition and puts into it.
struct Movement {
  RowIds removed;
  RowIds added;
  int64_t added_rows = 0;
};

std::map<int32_t, Movement> MovementsOf(const SegmentMap& segments, const Commit& commit) {
  std::map<int32_t, Movement> movements;
  for (const auto& [partition, change] : commit.keys) movements.try_emplace(partition);
  for (const std::string& name : commit.removed) {
    const Segment& segment = segments.at(name);
    movements[segment.partition.value_or(0)].removed |= segment.ids();
  }
  for (const Segment& segment : commit.added) {
    Movement& movement = movements[segment.partition.value_or(0)];
    movement.added |= segment.ids();
    movement.added_rows += segment.rows;
  }
  return movements;
}

const KeyChange& ChangeIn(const Commit& commit, int32_t partition) {
  static const KeyChange none;
  const auto found = commit.keys.find(partition);
  return found == commit.keys.end() ? none : found->second;
}

int64_t LiveAmong(const RowIds& ids, const PartitionKeys& keys) {
  return ids.CountShared(keys.stored) - ids.CountShared(keys.superseded) - ids.CountShared(keys.deletes);
}

// How many more live rows the partition will have.
Result<int64_t> LiveRowsGained(const PartitionKeys& keys, const Movement& movement, const KeyChange& change,
                               bool is_load) {
  if (movement.added.size() != movement.added_rows) return Internal("its segments do not have one id for each row");
  if (!is_load) {
    if (!(movement.added - movement.removed).empty()) return Internal("it writes row ids that it did not read");
    if (!change.superseded.empty() || !change.deletes.empty()) return Internal("only a load can supersede rows");
    return -LiveAmong(movement.removed - movement.added, keys);
  }
  if (!movement.removed.empty()) return Internal("a load cannot remove segments");
  const RowIds valid = movement.added - change.superseded;
  if (!(change.deletes - valid).empty()) return Internal("its deletes are not among its own valid rows");
  if (!change.superseded.empty() && change.superseded.back() >= keys.next_row_id() + movement.added_rows) {
    return Internal("it supersedes rows that do not exist");
  }
  return valid.size() - change.deletes.size() - LiveAmong(change.superseded, keys);
}

void RecordLoad(PartitionKeys& keys, const Movement& movement, const KeyChange& change, const Commit& commit) {
  keys.stored |= movement.added;
  // A compaction may meanwhile have dropped a delete that this load beat.
  keys.superseded |= change.superseded & keys.stored;
  keys.deletes |= change.deletes;
  keys.deletes -= change.superseded;
  keys.largest_value = std::max(keys.largest_value, change.largest_value);
  keys.loader = commit.minion;
  keys.loads.push_back({commit.attempt_id, keys.next_row_id() + movement.added_rows});
  if (keys.loads.size() > PartitionKeys::kMaxLoadMarks) keys.loads.pop_front();
}

// No index can stand at this mark, so each is built again from the segments.
void OutdateIndexes(PartitionKeys& partition, const Commit& commit) {
  if (!partition.loads.empty()) partition.loads = {{commit.id, partition.next_row_id()}};
}

void ApplyToIndexed(const SegmentMap& segments, KeyState& keys, const Commit& commit, int64_t version,
                    bool indexes_whole_rows) {
  const bool is_load = commit.operation == Operation::kLoad;
  for (const auto& [id, movement] : MovementsOf(segments, commit)) {
    PartitionKeys& partition = keys.partitions[id];
    const KeyChange& change = ChangeIn(commit, id);
    const RowIds gone = movement.removed - movement.added;
    // A load that is running can be taken to have come before a compaction, so the two never conflict.
    const bool compacts = commit.operation == Operation::kRewrite && change.deleted == 0;
    const bool outdates = commit.alters_values && indexes_whole_rows;
    if (is_load || outdates || (!compacts && gone.CountShared(partition.superseded) < gone.size())) {
      partition.epoch = keys.changed_at = version;
    }
    if (outdates) OutdateIndexes(partition, commit);
    for (RowIds* ids : {&partition.stored, &partition.superseded, &partition.deletes}) *ids -= gone;
    // Deleting the segment is the remedy for a value far in the future, which would expire every later delete at once.
    if (commit.operation == Operation::kDelete) partition.largest_value.reset();
    if (is_load) RecordLoad(partition, movement, change, commit);
    partition.count += change.created - change.deleted;
    // Only a recount that found drift can lead here.
    if (partition.count < 0) keys.counted = false;
  }
}

bool MayChangeKeys(const Commit& commit) {
  if (commit.operation == Operation::kRewrite) return commit.loses_key_count;
  return !commit.added.empty() || !commit.removed.empty() || !commit.undeleted.empty();
}

void TakeRecount(KeyState& keys, const Recount& recount) {
  for (auto& [id, partition] : keys.partitions) partition.count = 0;
  for (const auto& [id, count] : recount.counts) keys.partitions[id].count = count;
  keys.counted = true;
  keys.audit = recount.audit;
}

std::vector<std::pair<std::string, DataType>> ComparisonColumns(const TableDefinition& table) {
  std::vector<std::pair<std::string, DataType>> columns;
  for (const std::string& name : table.config.upsert.value_or(UpsertConfig()).comparison_columns) {
    columns.emplace_back(name, table.schema.Find(name)->type);
  }
  return columns;
}

// A partial upsert's index holds whole rows.
std::string MergedSchema(const TableDefinition& table) {
  return table.config.upsert && table.config.upsert->partial ? table.schema.document : "";
}

}  // namespace

Status CheckKeysKept(const TableState& state, const TableDefinition& next) {
  if (!state.definition || (!state.config().indexes_keys() && !next.config.indexes_keys())) return {};
  const bool has_other_sets = std::ranges::any_of(
      state.replacements, [](const auto& entry) { return entry.second.state != ReplacementState::kReverted; });
  if (state.definition->KeyScheme() == next.KeyScheme() || (state.segments.empty() && !has_other_sets)) return {};
  return Invalid(
      "upsert or dedup cannot be turned on or off, and their primary key, its types and maxLength, and their "
      "partitioning cannot "
      "change, while {} has rows{}: a key could then show twice. Load the rows into a new table instead",
      state.name(), has_other_sets ? " or a staged or backup set" : "");
}

Status CheckKeyChanges(const TableState& state, const SetView& set, const Commit& commit) {
  if (commit.operation == Operation::kDrop) return {};
  if (!state.definition || !state.config().indexes_keys()) {
    return commit.keys.empty() ? Status() : Internal("the table has no key index");
  }
  for (const auto& [id, movement] : MovementsOf(set.segments, commit)) {
    const KeyChange& change = ChangeIn(commit, id);
    const std::string where = fmt::format("the commit does not add up in partition {}", id);
    TAMP_ASSIGN(const int64_t gained,
                LiveRowsGained(set.keys.Of(id), movement, change, commit.operation == Operation::kLoad).In(where));
    if (change.created < 0 || change.deleted < 0 || change.created - change.deleted != gained) {
      return Internal("{}: it creates {} key(s) and deletes {}, but the live rows change by {}", where, change.created,
                      change.deleted, gained);
    }
  }
  return {};
}

void ApplyKeyChanges(const TableState& state, const SegmentMap& segments, KeyState& keys, const Commit& commit) {
  const int64_t version = state.version + 1;
  if (commit.operation == Operation::kDrop) {
    keys = {};
    return;
  }
  if (state.config().indexes_keys()) {
    ApplyToIndexed(segments, keys, commit, version, !MergedSchema(*state.definition).empty());
  } else if (MayChangeKeys(commit)) {
    keys.counted = false;
    keys.changed_at = version;
  }
  if (commit.operation == Operation::kLoad) {
    keys.loaded_at = version;
    keys.loader = commit.minion;
  }
  if (commit.recount) TakeRecount(keys, *commit.recount);
}

void RedefineKeys(TableState& state, const Commit& commit) {
  const TableDefinition& next = *commit.definition;
  const bool same_keys = state.definition && !state.dropped && state.definition->KeyScheme() == next.KeyScheme();
  const bool same_order = state.definition && ComparisonColumns(*state.definition) == ComparisonColumns(next);
  const bool same_entries = same_order && MergedSchema(*state.definition) == MergedSchema(next);
  const auto redefine = [&](const SegmentMap& segments, KeyState& keys) {
    if (!same_keys) keys = {.set = keys.set, .counted = segments.empty(), .loaded_at = keys.loaded_at};
    keys.epoch = keys.changed_at = state.version + 1;
    for (auto& [id, partition] : keys.partitions) {
      if (!same_order) partition.largest_value.reset();
      // Otherwise one would pass for current if the change were undone after a compaction had rewritten the rows.
      if (!same_entries) OutdateIndexes(partition, commit);
    }
  };
  if (!same_keys && next.config.indexes_keys()) state.indexed_since = state.version + 1;
  redefine(state.segments, state.keys);
  for (auto& [id, replacement] : state.replacements) redefine(replacement.segments, replacement.keys);
}

KeyChanges SignalsOfRemoval(const TableState& state, const std::vector<std::string>& segments) {
  KeyChanges changes;
  if (!state.config().indexes_keys()) return changes;
  for (const std::string& name : segments) {
    const Segment& segment = state.segments.at(name);
    changes[segment.partition.value_or(0)].deleted += StandingOf(segment, state.keys).live;
  }
  return changes;
}

KeyChanges SignalsOfPurge(const TableState& state, const Commit& commit) {
  KeyChanges changes;
  if (!state.config().indexes_keys()) return changes;
  for (const auto& [id, movement] : MovementsOf(state.segments, commit))
    changes[id].deleted = LiveAmong(movement.removed - movement.added, state.keys.Of(id));
  return changes;
}

KeyState KeysWithin(const KeyState& keys, const std::vector<Segment>& segments) {
  KeyState part{.set = keys.set};
  for (const Segment& segment : segments) {
    const int32_t id = segment.partition.value_or(0);
    if (!keys.Of(id).stored.empty()) part.partitions[id].stored |= segment.ids();
  }
  for (auto& [id, partition] : part.partitions) {
    partition.superseded = partition.stored & keys.Of(id).superseded;
    partition.deletes = partition.stored & keys.Of(id).deletes;
  }
  return part;
}

}  // namespace tamp
