#include "plugins/key_count/plugin.h"

#include <algorithm>
#include <cstdlib>

#include "common/keys/live_keys.h"

namespace tamp::key_count {
namespace {

Status CheckKeyed(const TableDefinition& table) {
  return table.keyed() ? Status() : Invalid("the schema has no primaryKeyColumns, so there are no keys to count");
}

// The current set, and then each staged or backup set that has keys of its own.
std::vector<SetView> SetsOf(const TableState& table) {
  std::vector<SetView> sets{CurrentSet(table)};
  for (const auto& [id, replacement] : table.replacements) {
    if (replacement.whole_table && replacement.state != ReplacementState::kReverted) {
      sets.push_back({replacement.segments, replacement.keys});
    }
  }
  return sets;
}

bool LacksCount(const SetView& set) { return !set.segments.empty() && !set.keys.counted; }

bool IsBeingCounted(const PlanInput& input, const SetView& set) {
  return std::ranges::any_of(input.unfinished, [&](const UnfinishedSubtask& subtask) {
    return subtask.task_type == kTaskType && subtask.spec != nullptr && subtask.spec->reads_set == set.keys.set;
  });
}

// Why the current set gets no subtask, if it gets none.
std::optional<std::string> ReasonToPass(const PlanInput& input, const SetView& set) {
  if (IsBeingCounted(input, set)) return "the table's keys are being counted already";
  const std::optional<KeyAudit>& audit = set.keys.audit;
  if (!set.keys.counted || input.by_name || !audit || set.keys.changed_at > audit->version) return std::nullopt;
  return fmt::format("no key has changed since the count of version {}", audit->version);
}

KeyTally Tally(const keys::LiveKeys& found, const KeyState& recorded) {
  KeyTally tally{.split_keys = found.split_keys};
  for (const auto& [id, partition] : recorded.partitions) tally.partitions.try_emplace(id);
  for (const auto& [id, count] : found.by_partition) tally.partitions[id].counted = count;
  if (!recorded.counted) return tally;
  for (auto& [id, partition] : tally.partitions) partition.recorded = recorded.Of(id).count;
  return tally;
}

int64_t Drift(const KeyTally& tally) {
  int64_t drift = 0;
  for (const auto& [id, partition] : tally.partitions) {
    if (partition.recorded != kUntracked) drift += std::abs(partition.counted - partition.recorded);
  }
  return drift;
}

Proposal Propose(const keys::LiveKeys& found, const KeyState& recorded) {
  Proposal proposal{.changes_rows = false, .tally = Tally(found, recorded)};
  const int64_t drift = Drift(*proposal.tally);
  proposal.result = {{"keyCount", std::to_string(found.total())},
                     {"drift", std::to_string(drift)},
                     {"keysInSeveralPartitions", std::to_string(found.split_keys)},
                     {"rowsWithoutKey", std::to_string(found.rows_without_key)}};
  if (drift > 0) {
    proposal.warnings.push_back(
        fmt::format("the stored key counts were off by {}: the segments hold {} key(s)", drift, found.total()));
  }
  if (found.split_keys > 0) {
    proposal.warnings.push_back(fmt::format(
        "{} key(s) are in more than one partition, and count once in each: the rows are not partitioned by their key",
        found.split_keys));
  }
  return proposal;
}

class KeyCountPlugin final : public TaskPlugin {
 public:
  std::string_view type() const override { return kTaskType; }

  Status Validate(const TableDefinition& table, const StringMap& /*task_config*/) const override {
    return CheckKeyed(table);
  }

  bool AppliesTo(const TableDefinition& table) const override { return table.keyed(); }

  Cadence Due(const TableState& table) const override {
    const bool due = table.definition->keyed() && std::ranges::any_of(SetsOf(table), LacksCount);
    return due ? Cadence::kWhenIdle : Cadence::kNever;
  }

  Result<Plan> Generate(const PlanInput& input) const override {
    if (const Status keyed = CheckKeyed(*input.table.definition); !keyed.ok()) {
      return Plan{.warnings = {keyed.message()}};
    }
    Plan plan;
    const std::vector<SetView> sets = SetsOf(input.table);
    if (std::optional<std::string> reason = ReasonToPass(input, sets.front())) {
      plan.warnings.push_back(std::move(*reason));
    } else if (!sets.front().segments.empty()) {
      plan.subtasks.push_back({.reads_set = sets.front().keys.set});
    }
    for (const SetView& set : std::span(sets).subspan(1)) {
      if (LacksCount(set) && !IsBeingCounted(input, set)) plan.subtasks.push_back({.reads_set = set.keys.set});
    }
    return plan;
  }

  Result<Proposal> Execute(const WorkOrder& order, const ExecutionContext& context) const override {
    TAMP_TRY(CheckKeyed(*order.definition));
    TAMP_ASSIGN(const keys::LiveKeys found,
                keys::CountLiveKeys(order, order.inputs, keys::Partitions::kApart, context));
    return Propose(found, order.keys);
  }
};

}  // namespace

std::shared_ptr<const TaskPlugin> MakePlugin() { return std::make_shared<KeyCountPlugin>(); }

}  // namespace tamp::key_count
