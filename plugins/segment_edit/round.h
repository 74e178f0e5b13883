#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "common/plugin/generator.h"

namespace tamp::segment_edit {

// Which segments one run goes through.
struct Round {
  std::string_view task_type;
  std::string note;  // Stands for the settings. A mark with another note counts as none.
  int64_t max_subtasks = 0;
  // Why the segment needs no look, if it does not. `mark` may be null.
  std::function<std::optional<Skip>(const Segment& segment, const TaskMark* mark)> excuse;
};

// Gives each segment that is due a subtask: those with no mark first, and then the oldest mark. Returns a line on each
// that is due, but is parked or claimed by another task type.
std::vector<std::string> PlanRound(const PlanInput& input, const Round& round, Plan& plan);

// A short note that stands for this text.
std::string NoteFor(std::string_view settings);

}  // namespace tamp::segment_edit
