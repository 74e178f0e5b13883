#include "controller/replacement_plan.h"

#include <algorithm>

namespace tamp::controller {
namespace {

using enum ReplacementState;

bool Overlap(const std::vector<std::string>& a, const std::vector<std::string>& b) {
  const std::set<std::string_view> names(a.begin(), a.end());
  return std::ranges::any_of(b, [&](const std::string& name) { return names.contains(name); });
}

bool Discards(const TableState& table, const Commit& commit, const std::string& set) {
  if (commit.operation == Operation::kRevert && set == commit.set) return true;
  return std::ranges::any_of(commit.forgotten,
                             [&](const std::string& id) { return table.replacements.at(id).keys.set == set; });
}

}  // namespace

Instant KeptUntil(const Replacement& entry, const TableConfig& config) {
  // From the switch, which is when readers last could have begun on the backup's files.
  if (entry.state == kCompleted) return entry.time + config.replaced_segments_retention;
  Instant last_sign_of_life = entry.time;
  for (const auto& [name, segment] : entry.segments) last_sign_of_life = std::max(last_sign_of_life, segment.created);
  return last_sign_of_life + config.staged_segments_retention;
}

LineageExpiry PlanLineageExpiry(const TableState& table, const std::set<std::string>& receiving, Instant now) {
  LineageExpiry expiry;
  if (table.hold.held) return expiry;
  for (const auto& [id, entry] : table.replacements) {
    if (receiving.contains(id) || now <= KeptUntil(entry, table.config())) continue;
    (entry.state == kInProgress ? expiry.reverted : expiry.forgotten).push_back(id);
  }
  return expiry;
}

std::vector<std::string> EntriesInTheWay(const TableState& table, const Commit& stage) {
  std::vector<std::string> ids;
  for (const auto& [id, entry] : table.replacements) {
    if (entry.state != kInProgress) continue;
    if (table.definition->keyed() || Overlap(entry.from, stage.replace_from) || Overlap(entry.to, stage.replace_to)) {
      ids.push_back(id);
    }
  }
  return ids;
}

std::vector<std::string> SegmentsTaken(const TableState& table, const Commit& commit) {
  if (commit.operation == Operation::kStage) return commit.replace_from;
  if (commit.operation == Operation::kMaintain) return {};
  const Replacement& entry = table.replacements.at(commit.set);
  if (commit.operation == Operation::kRevert && entry.state == kInProgress) return {};
  if (!entry.whole_table) return commit.operation == Operation::kSwitch ? entry.from : entry.made;
  std::vector<std::string> all;
  all.reserve(table.segments.size());
  for (const auto& [name, segment] : table.segments) all.push_back(name);
  return all;
}

Status CheckOutlives(const Subtask& subtask, const TableState& table, const Commit& commit) {
  if (commit.operation == Operation::kStage && table.definition->keyed() && subtask.is_load()) {
    return Conflict("table {} is being replaced, by lineage entry {}: end or revert that first", table.name(),
                    commit.set);
  }
  if (commit.operation == Operation::kRevert && subtask.named && subtask.named->replacement == commit.set) {
    return Conflict("lineage entry {} was reverted", commit.set);
  }
  if (Discards(table, commit, subtask.spec.reads_set)) return Conflict("the segments that it reads are no longer kept");
  return {};
}

}  // namespace tamp::controller
