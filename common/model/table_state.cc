#include "common/model/table_state.h"

#include <algorithm>
#include <set>
#include <utility>

#include "common/model/key_ledger.h"
#include "common/model/moved_rows.h"
#include "common/model/replacement.h"
#include "common/model/undeletion.h"

namespace tamp {
namespace {

int32_t IdSpace(const Segment& segment) { return segment.partition.value_or(TableState::kNoPartition); }

// Hands out the ids of one load.
class RowIdCounter {
 public:
  RowIdCounter(const TableState& state, const KeyState& keys) : state_(state), keys_(keys) {}

  int64_t Take(const Segment& segment) {
    // A key index takes a segment with no partition for one of partition 0.
    int64_t& taken = taken_[state_.config().indexes_keys() ? segment.partition.value_or(0) : IdSpace(segment)];
    return First(segment) + std::exchange(taken, taken + segment.rows);
  }

 private:
  int64_t First(const Segment& segment) const {
    if (state_.config().indexes_keys()) return keys_.Of(segment).next_row_id();
    const auto found = state_.next_row_id.find(IdSpace(segment));
    return found == state_.next_row_id.end() ? 0 : found->second;
  }

  const TableState& state_;
  const KeyState& keys_;
  std::map<int32_t, int64_t> taken_;
};

// The set whose segments or counts the commit changes.
std::string_view TargetOf(const Commit& commit) {
  return commit.operation == Operation::kLoad || commit.recount ? std::string_view(commit.set) : "";
}

// Null for the current set, and for one that does not exist.
template <typename State>
auto* HolderOf(State& state, std::string_view set) {
  const auto found = std::ranges::find_if(state.replacements, [&](const auto& entry) {
    return entry.second.state != ReplacementState::kReverted && entry.second.keys.set == set;
  });
  return set == state.keys.set || found == state.replacements.end() ? nullptr : &found->second;
}

// Every name must be in `known`, and be named once.
template <typename Map>
Status CheckAllAmong(const std::vector<std::string>& names, const Map& known, std::string_view otherwise) {
  std::set<std::string_view> seen;
  for (const std::string& name : names) {
    if (!known.contains(name) || !seen.insert(name).second) return Conflict("segment {} {}", name, otherwise);
  }
  return {};
}

Status CheckAdded(const TableState& state, const SetView& set, const Commit& commit) {
  const std::set<std::string_view> refreshed(commit.removed.begin(), commit.removed.end());
  std::set<std::string_view> seen;
  RowIdCounter ids(state, set.keys);
  for (const Segment& segment : commit.added) {
    const std::string& name = segment.name;
    const bool used = segment.uploaded_as.empty() ? set.segments.contains(name) || state.retired.contains(name) ||
                                                        state.condemned.contains(name)
                                                  : set.segments.contains(name) && !refreshed.contains(name);
    if (used || !seen.insert(name).second) return Conflict("the segment name {} has been used", name);
    if (commit.operation != Operation::kLoad) continue;
    const int64_t first = ids.Take(segment);
    if (segment.first_row_id != first) return Conflict("the rows of segment {} must start at id {}", name, first);
  }
  return {};
}

RetiredSegment& Retire(TableState& state, Segment segment, const Commit& commit) {
  const std::string key = segment.uploaded_as.empty() ? segment.name : segment.file;
  if (!NeedsFormerIds(state, commit.operation)) segment.kept_ids = {};
  return state.retired[key] = {std::move(segment), commit.operation, commit.time, commit.keep_removed_for,
                               state.version + 1};
}

// Readers lost sight of a backup at its switch, so its files' period runs from then.
void RetireBackups(TableState& state, const Commit& commit) {
  for (const std::string& id : commit.forgotten) {
    Replacement& entry = state.replacements.at(id);
    if (entry.state != ReplacementState::kCompleted) continue;
    for (auto& [name, segment] : std::exchange(entry.segments, {})) {
      RetiredSegment& retired =
          Retire(state, std::move(segment), {.operation = Operation::kRewrite, .time = entry.time});
      retired.removed_in = entry.version;
    }
  }
}

// Of the segments that can be undeleted after this commit.
std::map<std::string, HiddenRows> HiddenRowsOfRemoved(const TableState& state, const Commit& commit) {
  std::map<std::string, HiddenRows> hidden;
  using enum Operation;
  if (commit.operation != kDelete && commit.operation != kExpire && commit.operation != kDrop) return hidden;
  for (const std::string& name : commit.removed) {
    const Segment& segment = state.segments.at(name);
    const PartitionKeys& keys = state.keys.Of(segment);
    const RowIds ids = segment.ids();
    hidden[name] = {keys.superseded.PositionsIn(ids), keys.deletes.PositionsIn(ids)};
  }
  return hidden;
}

void MoveSegments(TableState& state, const Commit& commit) {
  Replacement* holder = HolderOf(state, TargetOf(commit));
  SegmentMap& segments = holder != nullptr ? holder->segments : state.segments;
  std::map<std::string, HiddenRows> hidden = HiddenRowsOfRemoved(state, commit);
  ApplyKeyChanges(state, segments, holder != nullptr ? holder->keys : state.keys, commit);
  int64_t arrived_in = commit.operation == Operation::kRewrite && !commit.removed.empty() ? 0 : state.version + 1;
  for (const std::string& name : commit.removed) {
    RetiredSegment& retired = Retire(state, std::move(segments.extract(name).mapped()), commit);
    arrived_in = std::max(arrived_in, retired.segment.arrived_in);
    if (const auto rows = hidden.extract(name)) retired.hidden = std::move(rows.mapped());
  }
  RetireBackups(state, commit);
  ApplyUndeletion(state, commit);
  for (const Segment& segment : commit.added) (segments[segment.name] = segment).arrived_in = arrived_in;
  for (Segment& segment : ApplyReplacements(state, commit)) Retire(state, std::move(segment), commit);
}

void MarkSegments(TableState& state, const Commit& commit) {
  if (!commit.mark) return;
  const TaskMark mark{*commit.mark, commit.time};
  for (const Segment& segment : commit.added) state.segments.at(segment.name).marks[commit.task_type] = mark;
  for (const std::string& name : commit.marked) state.segments.at(name).marks[commit.task_type] = mark;
}

Status CheckMarks(const TableState& state, const Commit& commit) {
  if (commit.mark && !commit.set.empty()) return Internal("only current segments can be marked");
  if (commit.purges && state.hold.held) return Conflict("the table is on hold");
  if (!commit.marked.empty() && !commit.removed.empty()) return Internal("a commit marks segments and removes others");
  return CheckAllAmong(commit.marked, state.segments, "is no longer in the table");
}

void SettleFiles(TableState& state, const Commit& commit) {
  if (commit.operation == Operation::kDrop && commit.keep_removed_for) {
    for (auto& [name, retired] : state.retired) retired.keep_for = commit.keep_removed_for;
  }
  for (const std::string& name : commit.condemned) {
    state.condemned[name] = std::move(state.retired.extract(name).mapped().segment.file);
  }
  for (const std::string& file : commit.condemned_files) state.condemned[file] = file;
  for (const std::string& name : commit.purged) state.condemned.erase(name);
  if (commit.hold) state.hold = *commit.hold;
}

bool StartAlike(const TableConfig& a, const TableConfig& b) {
  return std::ranges::equal(a.streams, b.streams, [](const StreamConfig& x, const StreamConfig& y) {
    return x.source.topic == y.source.topic && x.source.start == y.source.start;
  });
}

void NoteRemovedColumns(TableState& state, const Schema& next) {
  const bool has_files = !state.segments.empty() || !state.retired.empty() || !state.replacements.empty();
  if (!has_files) return state.removed_columns.clear();
  for (const FieldSpec& field : state.definition->schema.fields) state.removed_columns.insert(ToLower(field.name));
  for (const FieldSpec& field : next.fields) state.removed_columns.erase(ToLower(field.name));
}

void MoveStreams(StreamState& streams, const Commit& commit) {
  if (commit.pause) streams.pause = *commit.pause;
  for (const auto& [topic, partitions] : commit.positions) {
    std::map<int32_t, StreamPosition>& stored = streams.positions[topic];
    for (const auto& [partition, position] : partitions) stored[partition] = position;
  }
}

void RecordLoad(TableState& state, const Commit& commit) {
  LoadReceipt receipt{commit.idempotency_key, commit.source_checksum};
  for (const Segment& segment : commit.added) {
    if (!state.config().indexes_keys()) state.next_row_id[IdSpace(segment)] += segment.rows;
    receipt.segments.push_back(segment.name);
    receipt.rows += segment.rows;
  }
  if (receipt.key.empty()) return;
  state.receipts.push_back(std::move(receipt));
  if (state.receipts.size() > TableState::kMaxReceipts) state.receipts.pop_front();
}

}  // namespace

const LoadReceipt* TableState::FindReceipt(std::string_view key) const {
  const auto found = std::ranges::find(receipts, key, &LoadReceipt::key);
  return found == receipts.end() ? nullptr : &*found;
}

Status CheckCommit(const TableState& state, const Commit& commit) {
  if ((commit.operation == Operation::kDefine) != (commit.definition != nullptr)) {
    return Invalid("only a commit that defines the table carries a definition");
  }
  if (state.version < 0 && commit.operation != Operation::kDefine) return Conflict("the table is not defined yet");
  if (state.dropped && commit.operation != Operation::kMaintain && !commit.definition)
    return Conflict("the table was deleted");
  if (commit.operation == Operation::kDrop && commit.removed.size() != state.segments.size()) {
    return Conflict("deleting a table must remove all of its segments");
  }
  if (!commit.idempotency_key.empty() && state.FindReceipt(commit.idempotency_key) != nullptr) {
    return Conflict("the key {} was loaded already", Quoted(commit.idempotency_key));
  }
  if (commit.definition) TAMP_TRY(CheckKeysKept(state, *commit.definition));
  TAMP_TRY(CheckReplacements(state, commit));
  const std::optional<SetView> set = FindSet(state, TargetOf(commit));
  if (!set) return Conflict("the set {} is no longer kept", commit.set);
  TAMP_TRY(CheckAllAmong(commit.removed, set->segments, "is no longer in the table"));
  TAMP_TRY(CheckAllAmong(commit.condemned, state.retired, "is not a removed one"));
  TAMP_TRY(CheckAllAmong(commit.purged, state.condemned, "is not condemned"));
  TAMP_TRY(CheckAdded(state, *set, commit));
  if (!commit.undeleted.empty() && !(commit.set.empty() && commit.condemned.empty())) {
    return Internal("a commit that undeletes segments names a set or condemns files");
  }
  TAMP_TRY(CheckMarks(state, commit));
  TAMP_TRY(CheckMovedOnce(state, commit));
  TAMP_TRY(CheckUndeletion(state, commit.undeleted, commit.operation));
  return CheckKeyChanges(state, *set, commit);
}

Status Apply(TableState& state, const Commit& commit) {
  TAMP_TRY(CheckCommit(state, commit));
  OutdateRemoved(state, commit);
  if (commit.definition) {
    RedefineKeys(state, commit);
    NoteRemovedColumns(state, commit.definition->schema);
    if (!state.definition || !StartAlike(state.config(), commit.definition->config))
      state.streams.defined_at = commit.time;
    state.definition = commit.definition;
    state.dropped = false;
  }
  if (commit.operation == Operation::kDrop) state.dropped = true;
  MoveSegments(state, commit);
  MarkSegments(state, commit);
  if (commit.purges) state.purged_in = state.version + 1;
  for (const auto& [space, ids] : commit.moved) state.moved[space] |= ids;
  SettleFiles(state, commit);
  MoveStreams(state.streams, commit);
  if (commit.operation == Operation::kLoad) RecordLoad(state, commit);
  if (commit.reset_plugin_state) state.plugin_state.erase(commit.task_type);
  for (const auto& [key, value] : commit.plugin_state) state.plugin_state[commit.task_type][key] = value;
  ++state.version;
  return {};
}

void AssignRowIds(const TableState& state, Commit& load) {
  RowIdCounter ids(state, FindSet(state, load.set).value_or(CurrentSet(state)).keys);
  for (Segment& segment : load.added) segment.first_row_id = ids.Take(segment);
}

int64_t SetView::KeyCount(const TableDefinition& table) const {
  if (!table.keyed()) return kUntracked;
  if (segments.empty()) return 0;
  if (!keys.counted) return kUntracked;
  int64_t total = 0;
  for (const auto& [id, partition] : keys.partitions) total += partition.count;
  return total;
}

std::optional<SetView> FindSet(const TableState& state, std::string_view set) {
  if (set.empty() || set == state.keys.set) return CurrentSet(state);
  const Replacement* holder = HolderOf(state, set);
  if (holder == nullptr) return std::nullopt;
  return SetView{holder->segments, holder->keys};
}

}  // namespace tamp
