#include "controller/queue_index.h"

namespace tamp::controller {
namespace {

Lane LaneOf(const Subtask& subtask) {
  return {subtask.table_root, subtask.task.type, subtask.task.minion_tag, subtask.ingests(), subtask.crashes > 0};
}

}  // namespace

void QueueIndex::Put(const Subtask& subtask, bool resting) {
  if (!subtask.claims()) return;
  TableWork& work = tables_[subtask.table_root];
  TypeBacklog& backlog = work.by_type[subtask.task.type];
  if (subtask.parked) {
    work.parked[subtask.id] = &subtask;
    ++backlog.parked;
    return;
  }
  work.unfinished[subtask.id] = &subtask;
  if (subtask.is_load()) work.loads[subtask.id] = &subtask;
  if (subtask.state == SubtaskState::kRunning) {
    running_[subtask.attempt_id] = &subtask;
    ++backlog.running;
    return;
  }
  backlog.waiting[subtask.id] = &subtask;
  if (!resting) lanes_[LaneOf(subtask)].insert(subtask.id);
}

void QueueIndex::Take(const Subtask& subtask) {
  if (!subtask.claims()) return;
  TableWork& work = tables_.at(subtask.table_root);
  TypeBacklog& backlog = work.by_type.at(subtask.task.type);
  work.unfinished.erase(subtask.id);
  work.loads.erase(subtask.id);
  backlog.parked -= static_cast<int64_t>(work.parked.erase(subtask.id));
  backlog.running -= static_cast<int64_t>(running_.erase(subtask.attempt_id));
  backlog.waiting.erase(subtask.id);
  if (backlog.waiting.empty() && backlog.running + backlog.parked == 0) work.by_type.erase(subtask.task.type);
  if (work.by_type.empty()) tables_.erase(subtask.table_root);

  const auto lane = lanes_.find(LaneOf(subtask));
  if (lane == lanes_.end()) return;
  lane->second.erase(subtask.id);
  if (lane->second.empty()) lanes_.erase(lane);
}

const TableWork& QueueIndex::Of(std::string_view table_root) const {
  static const TableWork idle;
  const auto found = tables_.find(table_root);
  return found == tables_.end() ? idle : found->second;
}

}  // namespace tamp::controller
