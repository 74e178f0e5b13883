#include "common/model/table_state.h"

#include <algorithm>
#include <set>

namespace tamp {
namespace {

int64_t NextRowId(const std::map<int32_t, int64_t>& next_ids, int32_t partition) {
  const auto found = next_ids.find(partition);
  return found == next_ids.end() ? 0 : found->second;
}

int32_t IdSpace(const Segment& segment) { return segment.partition.value_or(TableState::kNoPartition); }

// Every name must be in `known`, and be named once.
template <typename Map>
Status CheckAllAmong(const std::vector<std::string>& names, const Map& known, std::string_view otherwise) {
  std::set<std::string_view> seen;
  for (const std::string& name : names) {
    if (!known.contains(name) || !seen.insert(name).second) return Conflict("segment {} {}", name, otherwise);
  }
  return {};
}

Status CheckAdded(const TableState& state, const Commit& commit) {
  std::set<std::string_view> seen;
  std::map<int32_t, int64_t> next_ids;
  for (const Segment& segment : commit.added) {
    const std::string& name = segment.name;
    if (state.segments.contains(name) || state.retired.contains(name) || state.condemned.contains(name) ||
        !seen.insert(name).second) {
      return Conflict("the segment name {} has been used", name);
    }
    if (commit.operation != Operation::kLoad) continue;
    int64_t& next =
        next_ids.try_emplace(IdSpace(segment), NextRowId(state.next_row_id, IdSpace(segment))).first->second;
    if (segment.first_row_id != next) return Conflict("the rows of segment {} must start at id {}", name, next);
    next += segment.rows;
  }
  return {};
}

void RetireSegments(TableState& state, const Commit& commit) {
  for (const std::string& name : commit.removed) {
    Segment segment = std::move(state.segments.extract(name).mapped());
    state.retired[name] = {std::move(segment), commit.operation, commit.time, commit.keep_removed_for};
  }
  if (commit.operation == Operation::kDrop && commit.keep_removed_for) {
    for (auto& [name, retired] : state.retired) retired.keep_for = commit.keep_removed_for;
  }
  for (const std::string& name : commit.condemned) {
    state.condemned[name] = std::move(state.retired.extract(name).mapped().segment.file);
  }
  for (const std::string& name : commit.purged) state.condemned.erase(name);
}

void RecordLoad(TableState& state, const Commit& commit) {
  LoadReceipt receipt{commit.idempotency_key, commit.source_checksum};
  for (const Segment& segment : commit.added) {
    state.next_row_id[IdSpace(segment)] += segment.rows;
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
  if (state.dropped && commit.operation != Operation::kMaintain) return Conflict("the table was deleted");
  if (commit.operation == Operation::kDrop && commit.removed.size() != state.segments.size()) {
    return Conflict("deleting a table must remove all of its segments");
  }
  if (!commit.idempotency_key.empty() && state.FindReceipt(commit.idempotency_key) != nullptr) {
    return Conflict("the key {} was loaded already", Quoted(commit.idempotency_key));
  }
  TAMP_TRY(CheckAllAmong(commit.removed, state.segments, "is no longer in the table"));
  TAMP_TRY(CheckAllAmong(commit.condemned, state.retired, "is not a removed one"));
  TAMP_TRY(CheckAllAmong(commit.purged, state.condemned, "is not condemned"));
  return CheckAdded(state, commit);
}

Status Apply(TableState& state, const Commit& commit) {
  TAMP_TRY(CheckCommit(state, commit));
  if (commit.definition) state.definition = commit.definition;
  if (commit.operation == Operation::kDrop) state.dropped = true;
  RetireSegments(state, commit);
  for (const Segment& segment : commit.added) state.segments[segment.name] = segment;
  if (commit.operation == Operation::kLoad) RecordLoad(state, commit);
  if (commit.reset_plugin_state) state.plugin_state.erase(commit.task_type);
  for (const auto& [key, value] : commit.plugin_state) state.plugin_state[commit.task_type][key] = value;
  ++state.version;
  return {};
}

void AssignRowIds(const TableState& state, std::vector<Segment>& loaded) {
  std::map<int32_t, int64_t> taken;
  for (Segment& segment : loaded) {
    segment.first_row_id = NextRowId(state.next_row_id, IdSpace(segment)) + taken[IdSpace(segment)];
    taken[IdSpace(segment)] += segment.rows;
  }
}

}  // namespace tamp
