#pragma once

#include "common/catalog/records.h"

namespace tamp::controller {

// Verifies a subtask's proposal against the table, and turns it into a commit.
// Conflict means that an input has left the table. Any other error means that the proposal does not add up.
Result<Commit> CommitFor(const TableState& table, const Subtask& subtask, const Proposal& proposal, Instant now);

}  // namespace tamp::controller
