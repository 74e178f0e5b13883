#pragma once

#include <string>
#include <string_view>

#include "common/base/json_fwd.h"
#include "controller/dispatcher.h"

// Tasks and subtasks in the shapes that Pinot's clients expect.
namespace tamp::controller {

std::string_view StateName(TaskState state);
// Null for a waiting subtask.
Json StateJson(SubtaskState state);

Json CountJson(const Task& task);
Json ConfigJson(const Subtask& subtask);
// Completed subtasks are listed only if `verbose`.
Json DebugJson(const Task& task, const Dispatcher& dispatcher, bool verbose);

// yyyy-MM-dd HH:mm:ss UTC
std::string TimeText(Instant time);

}  // namespace tamp::controller
