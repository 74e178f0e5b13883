#pragma once

#include <deque>
#include <map>
#include <string>

#include "controller/scheduler.h"

namespace tamp::controller {

// Runs the task types that say they are due, at their cadence, and keeps their finished tasks few.
class AutoRuns {
 public:
  AutoRuns(Term& term, Tables& tables, TaskQueue& queue, Scheduler& scheduler);

  void Tick();
  // The leader has had a look at one of the table's topics.
  void OnLook(const TableState& table);

 private:
  struct History {
    int64_t planned_version = -1;
    Instant planned_at;
    std::optional<Instant> replans_at;  // When a failed subtask's inputs are free again.
    Instant rests_until;                // For Cadence::kWhenIdle.
    int overtaken = 0;                  // Runs in a row whose result came too late.
    std::deque<std::string> completed;
    std::deque<std::string> failed;
  };

  bool IsReady(const TableState& table, Cadence cadence, std::string_view task_type, const History& history) const;
  void Run(const TableState& table, const TaskPlugin& plugin);
  void OnFinish(const Subtask& subtask);
  void Remember(const Task& task);

  Term& term_;
  Tables& tables_;
  TaskQueue& queue_;
  Scheduler& scheduler_;
  Scope scope_;
  std::map<std::pair<std::string, std::string>, History> histories_;  // By table root and task type.
};

}  // namespace tamp::controller
