#include "controller/work_order.h"

#include "common/model/key_ledger.h"
#include "common/model/moved_rows.h"
#include "common/model/replacement.h"
#include "common/model/undeletion.h"
#include "common/plugin/undelete_work.h"

namespace tamp::controller {
namespace {

// No executor reads the statistics, and they would make up most of an order.
Segment AsInput(Segment segment) {
  segment.statistics = {};
  segment.marks.clear();
  return segment;
}

Status AddUndeletes(const TableState& table, const std::vector<std::string>& keys, WorkOrder& order) {
  TAMP_TRY(CheckUndeletion(table, keys, Operation::kLoad));
  for (const std::string& key : keys) {
    const RetiredSegment& retired = table.retired.at(key);
    order.undeletes.push_back({AsInput(retired.segment), RowsLeftBehind(table, retired)});
    if (retired.hidden && !retired.hidden->deletes.empty()) {
      order.configs[DeletesKey(retired.segment)] = retired.hidden->deletes.ToText();
    }
  }
  return {};
}

}  // namespace

bool LoadsKeys(const TableState& table, const Subtask& subtask) {
  return subtask.is_load() && table.config().indexes_keys();
}

bool Overlap(const Subtask& a, const Subtask& b) {
  return !a.spec.partition || !b.spec.partition || a.spec.partition == b.spec.partition;
}

bool ReadsWholeSet(const TableState& table, const Subtask& subtask) {
  return !subtask.spec.reads_set.empty() || LoadsKeys(table, subtask);
}

std::string SetOf(const Subtask& subtask) {
  return subtask.named ? subtask.named->replacement : subtask.spec.reads_set;
}

Result<WorkOrder> OrderFor(const TableState& table, const Subtask& subtask, std::string attempt_id) {
  WorkOrder order{.task_type = subtask.task.type,
                  .subtask = subtask.name,
                  .attempt_id = std::move(attempt_id),
                  .table_root = table.root,
                  .definition = table.definition,
                  .configs = subtask.spec.configs,
                  .reads = subtask.spec.reads,
                  .imports = subtask.spec.imports};
  if (subtask.is_load()) TAMP_TRY(CheckLoadTarget(table, SetOf(subtask), subtask.named ? subtask.named->name : ""));
  if (!subtask.spec.reads.empty() && table.streams.pause.paused) return Conflict("consumption was paused");
  TAMP_TRY(AddUndeletes(table, subtask.spec.undeletes, order));
  if (ReadsWholeSet(table, subtask)) {
    const std::optional<SetView> set = FindSet(table, SetOf(subtask));
    if (!set) return Conflict("the segments that it was to read are no longer kept");
    const std::optional<int32_t> only = subtask.spec.partition;
    for (const auto& [name, segment] : set->segments) {
      if (!only || segment.partition.value_or(0) == *only) order.inputs.push_back(AsInput(segment));
    }
    order.keys = only ? KeyState{.set = set->keys.set, .partitions = {{*only, set->keys.Of(*only)}}} : set->keys;
    return order;
  }
  for (const std::string& name : InputsOf(subtask.spec)) {
    const auto input = table.segments.find(name);
    if (input == table.segments.end()) return Conflict("its input {} is no longer in the table", name);
    order.inputs.push_back(AsInput(input->second));
  }
  order.keys = KeysWithin(table.keys, order.inputs);
  return order;
}

Status CheckTarget(const TableState* target) {
  if (target == nullptr || target->dropped) return Conflict("the table that it moves rows to was deleted");
  if (target->config().indexes_keys()) return Conflict("{} has become an upsert or dedup table", target->name());
  return CheckLoadTarget(*target, "", "");
}

Result<WorkOrder> AsMove(WorkOrder order, const TableState& source, const TableState* target) {
  TAMP_TRY(CheckTarget(target));
  order.source_root = std::exchange(order.table_root, target->root);
  order.definition = target->definition;
  for (const Segment& input : order.inputs) order.moved[input.name] = MovedRowsOf(source, input, *target);
  return order;
}

}  // namespace tamp::controller
