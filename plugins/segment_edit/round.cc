#include "plugins/segment_edit/round.h"

#include <algorithm>
#include <unordered_map>

#include "common/base/checksum.h"

namespace tamp::segment_edit {

std::vector<std::string> PlanRound(const PlanInput& input, const Round& round, Plan& plan) {
  std::unordered_map<std::string_view, const UnfinishedSubtask*> claims;
  for (const UnfinishedSubtask& subtask : input.unfinished) {
    for (const std::string& name : subtask.spec->segments) claims[name] = &subtask;
  }
  std::vector<std::string> blocked;
  std::vector<std::pair<Instant, std::string_view>> due;
  for (const auto& [name, segment] : input.table.segments) {
    const auto found = segment.marks.find(round.task_type);
    const TaskMark* mark = found != segment.marks.end() && found->second.note == round.note ? &found->second : nullptr;
    if (const auto claim = claims.find(name); claim != claims.end()) {
      const UnfinishedSubtask& holder = *claim->second;
      plan.skipped.push_back({name, kClaimed, fmt::format("by {}", holder.name)});
      if ((holder.parked || holder.task_type != round.task_type) && !round.excuse(segment, mark))
        blocked.push_back(fmt::format("{} is {} {}", name, holder.parked ? "parked with" : "claimed by", holder.name));
    } else if (StandingOf(segment, input.table.keys).superseded == segment.rows) {
      plan.spent.push_back(name);
    } else if (std::optional<Skip> skip = round.excuse(segment, mark)) {
      plan.skipped.push_back(std::move(*skip));
    } else {
      due.emplace_back(mark == nullptr ? Instant::min() : mark->time, name);
    }
  }
  std::ranges::sort(due);
  for (const auto& [marked_at, name] : due) {
    if (std::ssize(plan.subtasks) < round.max_subtasks) {
      plan.subtasks.push_back({.segments = {std::string(name)}});
    } else {
      plan.skipped.push_back({std::string(name), kLaterRun, fmt::format("tableMaxNumTasks is {}", round.max_subtasks)});
    }
  }
  return blocked;
}

std::string NoteFor(std::string_view settings) { return fmt::format("{:016x}", Checksum(settings)); }

}  // namespace tamp::segment_edit
