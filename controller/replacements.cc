#include "controller/replacements.h"

#include <algorithm>

#include "common/model/replacement.h"
#include "controller/replacement_plan.h"

namespace tamp::controller {
namespace {

using enum ReplacementState;

constexpr const char* kOnRequest = "REST";
constexpr const char* kOnExpiry = "RetentionManager";

Result<const Replacement*> FindEntry(const TableState& table, const std::string& id) {
  const auto found = table.replacements.find(id);
  if (found == table.replacements.end()) return NotFound("table {} has no lineage entry {}", table.name(), Quoted(id));
  return &found->second;
}

Commit RevertOf(const TableState& table, const std::string& id, const char* author) {
  Commit revert{.operation = Operation::kRevert, .author = author, .set = id};
  if (table.replacements.at(id).state != kCompleted) return revert;
  revert.changes_rows = true;
  // Readers may be at work on these files, as on any that are replaced.
  const TableConfig& config = table.config();
  revert.keep_removed_for = std::max(config.deleted_segments_retention, config.replaced_segments_retention);
  return revert;
}

Status CheckAfterReverts(TableState table, const std::vector<std::string>& ids, const Commit& stage) {
  for (const std::string& id : ids) TAMP_TRY(Apply(table, RevertOf(table, id, kOnRequest)));
  return CheckCommit(table, stage);
}

}  // namespace

Result<std::string> Replacements::Start(const TableState& table, std::vector<std::string> from,
                                        std::vector<std::string> to, bool force_cleanup) {
  std::string id = term_.ids.Uuid();
  Commit stage{.operation = Operation::kStage,
               .author = kOnRequest,
               .set = id,
               .replace_from = std::move(from),
               .replace_to = std::move(to)};
  if (force_cleanup) {
    const std::vector<std::string> in_the_way = EntriesInTheWay(table, stage);
    if (!in_the_way.empty()) TAMP_TRY(CheckAfterReverts(table, in_the_way, stage));
    for (const std::string& other : in_the_way) TAMP_TRY(Revert(table, other, true));
  }
  TAMP_TRY(Append(table, std::move(stage)));
  LogInfo(About{table.name()}, "lineage entry {} of {} is staged", id, table.name());
  return id;
}

Status Replacements::End(const TableState& table, const std::string& id, std::vector<std::string> kept) {
  TAMP_ASSIGN(const Replacement* entry, FindEntry(table, id));
  if (kept.empty()) kept = SegmentsTo(*entry);
  if (entry->state == kReverted) return Conflict("lineage entry {} was reverted", id);
  if (entry->state == kCompleted) {
    if (std::set(kept.begin(), kept.end()) == entry->uploaded) return {};
    return Conflict("lineage entry {} was completed with other segmentsTo", id);
  }
  for (const NamedUpload* upload : UnfinishedUploads(table)) {
    if (upload->replacement == id) return Conflict("the upload of segment {} has not finished", upload->name);
  }
  TAMP_TRY(Append(table, {.operation = Operation::kSwitch,
                          .author = kOnRequest,
                          .changes_rows = true,
                          .set = id,
                          .replace_to = std::move(kept)}));
  LogInfo(About{table.name()}, "{} has switched to lineage entry {}", table.name(), id);
  return {};
}

Status Replacements::Revert(const TableState& table, const std::string& id, bool even_in_progress) {
  TAMP_ASSIGN(const Replacement* entry, FindEntry(table, id));
  if (entry->state == kInProgress && !even_in_progress) {
    return Conflict("lineage entry {} is in progress: reverting it needs forceRevert=true", id);
  }
  TAMP_TRY(Append(table, RevertOf(table, id, kOnRequest)));
  LogInfo(About{table.name()}, "lineage entry {} of {} is reverted", id, table.name());
  sweeper_.Sweep(table.root, Sweeper::Reach::kRemoved);
  return {};
}

void Replacements::Expire(const TableState& table) {
  if (table.replacements.empty()) return;
  std::set<std::string> receiving;
  for (const NamedUpload* upload : UnfinishedUploads(table)) receiving.insert(upload->replacement);
  const LineageExpiry expiry = PlanLineageExpiry(table, receiving, term_.Now());
  for (const std::string& id : expiry.reverted) {
    LogWarning(About{table.name()}, "lineage entry {} of {} was abandoned, and is reverted", id, table.name());
    LogIfFailed(Append(table, RevertOf(table, id, kOnExpiry)));
  }
  if (!expiry.forgotten.empty()) LogIfFailed(Append(table, {.author = kOnExpiry, .forgotten = expiry.forgotten}));
  if (!expiry.reverted.empty() || !expiry.forgotten.empty()) sweeper_.Sweep(table.root, Sweeper::Reach::kRemoved);
}

void Replacements::Tick() {
  for (const TableState* table : tables_.Named()) Expire(*table);
}

// Subtasks end first, so that no leader ever finds one whose inputs are gone.
Status Replacements::Append(const TableState& table, Commit commit) {
  TAMP_TRY(CheckCommit(table, commit));
  const char* verb = commit.operation == Operation::kRevert ? "was taken back with" : "is replaced by";
  queue_.DropClaimants(table.root, SegmentsTaken(table, commit), fmt::format("{} lineage entry {}", verb, commit.set));
  for (const Subtask* subtask : queue_.Claimants(table.root)) {
    const Status outlives = CheckOutlives(*subtask, table, commit);
    if (!outlives.ok()) queue_.Finish(subtask->id, {SubtaskState::kDropped, outlives});
  }
  return tables_.Append(table.root, std::move(commit));
}

std::vector<const NamedUpload*> Replacements::UnfinishedUploads(const TableState& table) const {
  std::vector<const NamedUpload*> uploads;
  for (const Subtask* subtask : queue_.Unfinished(table.root)) {
    if (subtask->named && !subtask->named->replacement.empty()) uploads.push_back(&*subtask->named);
  }
  return uploads;
}

}  // namespace tamp::controller
