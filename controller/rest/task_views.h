#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/json_fwd.h"
#include "controller/leader.h"

// Tasks and subtasks in the shapes that Pinot's clients expect.
namespace tamp::controller {

// A task, or what it has for some tables or under some names. It is made without a walk through the subtasks.
class TaskPart {
 public:
  // An empty list leaves nothing out.
  TaskPart(const Task& task, const std::vector<const TableState*>& tables, std::vector<std::string> names = {});

  const TaskInfo& info() const { return task_->info; }
  // It does not heed the names.
  const Tally& tally() const { return tally_; }
  std::vector<const Subtask*> Subtasks() const;

 private:
  const Task* task_;
  std::vector<std::string> roots_;
  std::vector<std::string> names_;
  Tally tally_;
};

struct DebugOptions {
  bool verbose = false;  // Completed subtasks are listed too.
  int64_t limit = 0;     // Where there are more, waiting subtasks are the first to be left out.
};

std::string_view StateName(const TaskPart& task, const Controls& controls);
// Null for a waiting subtask.
Json StateJson(SubtaskState state);

Json CountJson(const Tally& tally);
Json ConfigJson(const Subtask& subtask);
Json SubtaskJson(const Subtask& subtask, const Dispatcher& dispatcher);
Json DebugJson(const TaskPart& task, const Leader& leader, const DebugOptions& options);

// yyyy-MM-dd HH:mm:ss UTC
std::string TimeText(Instant time);

}  // namespace tamp::controller
