#pragma once

#include <set>
#include <string>
#include <vector>

#include "common/catalog/records.h"

// The decisions about lineage entries, as functions of values.
namespace tamp::controller {

// The last instant at which time leaves the entry alone. For one in progress, each upload puts it off.
Instant KeptUntil(const Replacement& entry, const TableConfig& config);

struct LineageExpiry {
  std::vector<std::string> reverted;  // Abandoned while in progress.
  std::vector<std::string> forgotten;
};
// The entries in `receiving` have an unfinished upload, which is a sign of life.
LineageExpiry PlanLineageExpiry(const TableState& table, const std::set<std::string>& receiving, Instant now);

// The entries in progress that stand in the way of a kStage commit, and that `forceCleanup` reverts.
std::vector<std::string> EntriesInTheWay(const TableState& table, const Commit& stage);

// The current segments that a commit, which CheckCommit has passed, reserves or takes out of the table.
std::vector<std::string> SegmentsTaken(const TableState& table, const Commit& commit);

// Why a subtask that claims no segments cannot go on after that commit, if it cannot.
Status CheckOutlives(const Subtask& subtask, const TableState& table, const Commit& commit);

}  // namespace tamp::controller
