#include "controller/committer.h"

#include <algorithm>
#include <set>

#include "common/model/key_ledger.h"
#include "common/model/moved_rows.h"
#include "common/model/replacement.h"
#include "common/model/undeletion.h"
#include "common/plugin/undelete_work.h"
#include "controller/stream_plan.h"
#include "controller/work_order.h"

namespace tamp::controller {
namespace {

Result<int64_t> RowsRemoved(const TableState& table, const Subtask& subtask, const Proposal& proposal) {
  const std::set<std::string_view> claimed(subtask.spec.segments.begin(), subtask.spec.segments.end());
  for (const std::string_view name : claimed) {
    if (!table.segments.contains(name)) return Conflict("its input {} is no longer in the table", name);
  }
  int64_t rows = 0;
  for (const std::string& name : proposal.removed) {
    if (!claimed.contains(name)) return Internal("the proposal removes {}, which the subtask did not claim", name);
    rows += table.segments.at(name).rows;
  }
  return rows;
}

Result<int64_t> RowsAdded(const Subtask& subtask, const Proposal& proposal) {
  int64_t rows = 0;
  for (const Segment& segment : proposal.added) {
    if (segment.rows <= 0) return Internal("the proposal adds {}, which has no rows", segment.name);
    // So no commit can name a file that an earlier commit has condemned.
    if (segment.file.find(subtask.attempt_id) == std::string::npos) {
      return Internal("the proposal adds {}, which this attempt did not write", segment.file);
    }
    rows += segment.rows;
  }
  return rows;
}

Status CheckRowAccount(const TableState& table, const Subtask& subtask, const Proposal& proposal) {
  TAMP_ASSIGN(const int64_t removed, RowsRemoved(table, subtask, proposal));
  TAMP_ASSIGN(const int64_t added, RowsAdded(subtask, proposal));
  const RowAccount& rows = proposal.rows;
  if (!subtask.is_load() && !subtask.moves() && rows.read != removed) {
    return Internal("the inputs hold {} rows, but the minion read {}", removed, rows.read);
  }
  if (rows.combined < 0 || rows.dropped < 0 || rows.read != added + rows.combined + rows.dropped) {
    return Internal("the minion read {} rows, but wrote {}, combined {} and dropped {}", rows.read, added,
                    rows.combined, rows.dropped);
  }
  return {};
}

Status NameSegments(const TableState& table, const NamedUpload& upload, Commit& commit) {
  TAMP_TRY(CheckNamedUpload(table, upload));
  commit.set = upload.replacement;
  commit.uploaded_as = upload.name;
  commit.removed = SegmentsNamed(FindSet(table, commit.set).value_or(CurrentSet(table)).segments, upload.name);
  for (Segment& segment : commit.added) {
    segment.uploaded_as = segment.name = upload.name;
    if (commit.added.size() > 1) segment.name += fmt::format("__{}", segment.partition.value_or(0));
  }
  return {};
}

// The minion has to have read every valid row of these segments, as their files may go after this commit.
Status NoteUndeleted(const TableState& table, const Subtask& subtask, const Proposal& proposal, Commit& commit) {
  TAMP_TRY(CheckUndeletion(table, subtask.spec.undeletes, Operation::kLoad));
  commit.caller = Lookup(subtask.spec.configs, kUndeleteCallerKey).value_or("");
  int64_t rows = 0;
  for (const std::string& key : subtask.spec.undeletes) {
    const RetiredSegment& retired = table.retired.at(key);
    if (proposal.result.contains(DamageKey(retired.segment))) continue;
    commit.undeleted.push_back(key);
    rows += retired.segment.rows - RowsLeftBehind(table, retired).size();
  }
  if (rows == proposal.rows.read) return {};
  return Internal("the removed segments hold {} valid rows, but the minion read {}", rows, proposal.rows.read);
}

Status MakeLoad(const TableState& table, const Subtask& subtask, const Proposal& proposal, Commit& commit) {
  commit.operation = Operation::kLoad;
  commit.idempotency_key = subtask.idempotency_key;
  commit.source_checksum = subtask.source_checksum;
  commit.attempt_id = subtask.attempt_id;
  commit.minion = subtask.minion_name;
  commit.keys = proposal.keys;
  if (!subtask.spec.undeletes.empty()) {
    TAMP_TRY(NoteUndeleted(table, subtask, proposal, commit));
  } else if (subtask.spec.reads.empty()) {
    TAMP_TRY(CheckFileFitsStream(table));
  }
  if (subtask.named) TAMP_TRY(NameSegments(table, *subtask.named, commit));
  AssignRowIds(table, commit);
  commit.changes_rows = commit.set.empty() && (!commit.added.empty() || !commit.removed.empty());
  return {};
}

// Holds the keys that the minion counted in its output against those of the version that it read.
Status VerifyKeys(const TableState& table, const Subtask& subtask, const Proposal& proposal, Commit& commit) {
  const bool indexed = table.config().indexes_keys();
  const bool comparable = indexed || (!proposal.changes_keys && table.keys.epoch <= subtask.table_version);
  if (!table.definition->keyed() || proposal.removed.empty()) return {};
  if (!comparable) {
    commit.loses_key_count = true;
    return {};
  }
  const std::optional<int64_t> expected =
      indexed ? subtask.input_keys - proposal.purged_rows.value_or(0) : proposal.input_keys;
  if (!expected || !proposal.output_keys) return Internal("the minion did not recount the keys");
  if (*expected == *proposal.output_keys) return {};
  return Internal("the inputs hold {} keys, but the minion counted {} in its output", *expected, *proposal.output_keys);
}

Status MakeRewrite(const TableState& table, const Subtask& subtask, const Proposal& proposal, Commit& commit) {
  commit.mark = proposal.mark;
  if (proposal.mark && proposal.removed.empty() && proposal.added.empty()) {
    commit.marked = subtask.spec.segments;
    return {};
  }
  commit.operation = Operation::kRewrite;
  commit.removed = proposal.removed;
  commit.purges = proposal.purged_rows.has_value();
  commit.alters_values = proposal.alters_values;
  // Loads may have superseded some of the purged rows meanwhile, so the keys lost are worked out only now.
  if (commit.purges) commit.keys = SignalsOfPurge(table, commit);
  // Otherwise, in an indexed table, `Apply` sees to it that no live row is dropped.
  const bool lost_rows = proposal.rows.combined + proposal.rows.dropped > 0 && !table.config().indexes_keys();
  commit.changes_rows = proposal.changes_rows || lost_rows || proposal.purged_rows > 0 || commit.alters_values;
  return VerifyKeys(table, subtask, proposal, commit);
}

// Signals that have been applied since the count began still hold, so only the drift is added to them. A count that
// had none to go by is good only if nothing has changed.
Status MakeRecount(const TableState& table, const Subtask& subtask, const KeyTally& tally, Instant now,
                   Commit& commit) {
  const std::optional<SetView> set = FindSet(table, subtask.spec.reads_set);
  if (!set) return Conflict("the segments that it counted are no longer kept");
  const bool unchanged = set->keys.changed_at <= subtask.table_version;
  const bool follows = table.config().indexes_keys() && set->keys.counted && set->keys.epoch <= subtask.table_version;
  if (!unchanged && !follows) return Conflict("the table changed while its keys were being counted");

  Recount recount{.audit = {.version = subtask.table_version, .time = now, .split_keys = tally.split_keys}};
  if (!unchanged) {
    for (const auto& [id, partition] : set->keys.partitions) recount.counts[id] = partition.count;
  }
  for (const auto& [id, found] : tally.partitions) {
    const int64_t drift = found.recorded == kUntracked ? 0 : found.counted - found.recorded;
    recount.audit.drift += std::abs(drift);
    recount.counts[id] = unchanged ? found.counted : recount.counts[id] + drift;
    if (recount.counts[id] < 0) return Conflict("the table changed while its keys were being counted");
  }
  commit.set = subtask.spec.reads_set;
  commit.recount = std::move(recount);
  return {};
}

Commit CommitOfTask(const Subtask& subtask, const Proposal& proposal) {
  Commit commit{.author = subtask.name, .task_type = subtask.task.type, .plugin_state = subtask.spec.plugin_state};
  for (const auto& [key, value] : proposal.plugin_state) commit.plugin_state[key] = value;
  return commit;
}

}  // namespace

Status CheckNamedUpload(const TableState& table, const NamedUpload& upload) {
  TAMP_TRY(CheckUploadName(upload.name));
  TAMP_TRY(CheckLoadTarget(table, upload.replacement, upload.name));
  const SegmentMap& set = FindSet(table, upload.replacement).value_or(CurrentSet(table)).segments;
  const std::vector<std::string> earlier = SegmentsNamed(set, upload.name);
  if (upload.if_match && (earlier.size() != 1 || set.at(earlier.front()).checksum != *upload.if_match)) {
    return Conflict("If-Match: the table has no one segment {} with the crc {}", upload.name, *upload.if_match);
  }
  if (earlier.empty()) return {};
  if (!upload.allow_refresh) return Conflict("segment {} exists, and allowRefresh is false", upload.name);
  if (table.config().indexes_keys()) {
    return Conflict(
        "segment {} exists, and cannot be replaced in an upsert or dedup table, where its rows have been weighed "
        "against others: upload the new rows under another name",
        upload.name);
  }
  for (const std::string& name : earlier) {
    const std::string id = upload.replacement.empty() ? ReplacementOf(table, name) : "";
    if (!id.empty()) return Conflict("segment {} is being replaced, by lineage entry {}", name, id);
  }
  return {};
}

bool IsStale(const TableState& table, const Subtask& subtask, const Proposal& proposal) {
  // The new config or schema may have no quarrel with the record.
  const bool halts = std::ranges::any_of(proposal.progress, [](const auto& read) { return read.halt.has_value(); });
  if (halts && table.keys.epoch > subtask.table_version) return true;
  if (!subtask.is_load() || (!table.config().indexes_keys() && proposal.keys.empty())) return false;
  const std::optional<SetView> set = FindSet(table, SetOf(subtask));
  if (!set) return false;
  return set->keys.epoch > subtask.table_version || std::ranges::any_of(proposal.keys, [&](const auto& entry) {
           return set->keys.Of(entry.first).epoch > subtask.table_version;
         });
}

Result<Commit> CommitFor(const TableState& table, const Subtask& subtask, const Proposal& proposal, Instant now) {
  Commit commit = CommitOfTask(subtask, proposal);
  if (subtask.only_reads()) {
    if (!proposal.added.empty() || !proposal.removed.empty())
      return Internal("a subtask with no inputs changes segments");
    if (proposal.tally) TAMP_TRY(MakeRecount(table, subtask, *proposal.tally, now, commit));
    return commit;
  }
  TAMP_TRY(CheckRowAccount(table, subtask, proposal));
  TAMP_ASSIGN(commit.positions, PositionsAfter(table, subtask, proposal, now));
  for (const StreamProgress& progress : proposal.progress) {
    if (!progress.dead_letter_file.empty()) commit.dead_letter_files.push_back(progress.dead_letter_file);
  }
  commit.added = proposal.added;
  const bool new_rows = subtask.is_load() && subtask.spec.undeletes.empty();
  for (Segment& segment : commit.added) {
    if (new_rows || segment.created == Instant()) segment.created = now;
  }
  TAMP_TRY((subtask.is_load() ? MakeLoad : MakeRewrite)(table, subtask, proposal, commit));
  return commit;
}

Result<Commit> CommitForMove(const TableState& source, const TableState* target, const Subtask& subtask,
                             const Proposal& proposal, Instant now) {
  TAMP_TRY(CheckTarget(target));
  if (!proposal.removed.empty()) return Internal("a move removes segments");
  TAMP_TRY(CheckRowAccount(source, subtask, proposal));
  Commit commit = CommitOfTask(subtask, proposal);
  int64_t rows = 0;
  for (const auto& [name, ids] : proposal.moved) {
    if (std::ranges::count(subtask.spec.segments, name) == 0) return Internal("it moves rows of {}, unclaimed", name);
    const Segment& input = source.segments.at(name);
    if (!(ids - (input.ids() - MovedRowsOf(source, input, *target))).empty())
      return Internal("it moves rows that {} lacks, or that have been moved", name);
    if (!ids.empty()) commit.moved[IdSpaceName(source, input)] |= ids;
    rows += ids.size();
  }
  if (rows != proposal.rows.read) return Internal("it names {} rows, but the minion read {}", rows, proposal.rows.read);
  commit.added = proposal.added;
  for (Segment& segment : commit.added) segment.created = now;
  TAMP_TRY(MakeLoad(*target, subtask, proposal, commit));
  return commit;
}

bool IsEmpty(const Commit& commit) {
  return commit.marked.empty() && commit.moved.empty() && commit.added.empty() && commit.removed.empty() &&
         commit.plugin_state.empty() && commit.keys.empty() && commit.set.empty() && commit.positions.empty() &&
         commit.undeleted.empty();
}

}  // namespace tamp::controller
