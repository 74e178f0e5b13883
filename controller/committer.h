#pragma once

#include "common/catalog/records.h"

namespace tamp::controller {

// Whether an upload may take its name now. It does not look at what the file holds.
Status CheckNamedUpload(const TableState& table, const NamedUpload& upload);

// Whether a load went by keys or rules that have changed since. It has to run again, through no fault of its own.
bool IsStale(const TableState& table, const Subtask& subtask, const Proposal& proposal);

// Verifies a subtask's proposal against the table, and turns it into a commit.
// Conflict means that the table no longer has a use for it. Any other error means that the proposal does not add up.
Result<Commit> CommitFor(const TableState& table, const Subtask& subtask, const Proposal& proposal, Instant now);

// Whether a subtask's commit would change nothing.
bool IsEmpty(const Commit& commit);

// The commit that a move makes to its target, which may be null.
Result<Commit> CommitForMove(const TableState& source, const TableState* target, const Subtask& subtask,
                             const Proposal& proposal, Instant now);

}  // namespace tamp::controller
