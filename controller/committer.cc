#include "controller/committer.h"

#include <set>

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

}  // namespace

Result<Commit> CommitFor(const TableState& table, const Subtask& subtask, const Proposal& proposal, Instant now) {
  TAMP_ASSIGN(const int64_t removed, RowsRemoved(table, subtask, proposal));
  TAMP_ASSIGN(const int64_t added, RowsAdded(subtask, proposal));
  const bool is_load = subtask.spec.segments.empty();
  const RowAccount& rows = proposal.rows;
  if (!is_load && rows.read != removed) {
    return Internal("the inputs hold {} rows, but the minion read {}", removed, rows.read);
  }
  if (rows.combined < 0 || rows.dropped < 0 || rows.read != added + rows.combined + rows.dropped) {
    return Internal("the minion read {} rows, but wrote {}, combined {} and dropped {}", rows.read, added,
                    rows.combined, rows.dropped);
  }

  Commit commit;
  commit.operation = is_load ? Operation::kLoad : Operation::kRewrite;
  commit.author = subtask.name;
  commit.added = proposal.added;
  commit.removed = proposal.removed;
  commit.changes_rows = proposal.changes_rows || added != removed;
  commit.task_type = subtask.task.type;
  commit.plugin_state = subtask.spec.plugin_state;
  commit.idempotency_key = subtask.idempotency_key;
  commit.source_checksum = subtask.source_checksum;
  for (Segment& segment : commit.added) segment.created = now;
  if (is_load) AssignRowIds(table, commit);
  return commit;
}

}  // namespace tamp::controller
