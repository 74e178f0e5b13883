#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "controller/controls.h"
#include "controller/task_queue.h"

namespace tamp::controller {

// What operators do to tasks, and the expiry of those that have finished.
class TaskAdmin {
 public:
  TaskAdmin(Term& term, TaskQueue& queue, Controls& controls);

  // Its running subtasks wait again, at no cost in attempts.
  void Stop(const std::string& task_type);
  // Ends the subtasks that hold claims, and says how many those were.
  int64_t Cancel(const Task& task);
  void Delete(const Task& task);
  void DeleteQueue(const std::string& task_type);
  // Forgets the type's finished tasks, but for those with a parked subtask.
  void CleanUp(std::string_view task_type);
  // Releases the table's parked subtasks, and gives their names. `name`, unless empty, is of a task or a subtask.
  // Without one, or if it releases anything, the table's quarantine is lifted.
  std::vector<std::string> Retry(const TableState& table, std::string_view name);

  void Tick(const Settings& settings);

 private:
  std::vector<const Task*> TasksOf(std::string_view task_type) const;
  void Expire(const Settings& settings);
  void Trim(const std::string& task_type, int64_t excess);

  Term& term_;
  TaskQueue& queue_;
  Controls& controls_;
  std::set<std::string> warned_types_;
};

}  // namespace tamp::controller
