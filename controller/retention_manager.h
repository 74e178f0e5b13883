#pragma once

#include <set>
#include <string>
#include <vector>

#include "controller/settings.h"
#include "controller/sweeper.h"
#include "controller/tables.h"
#include "controller/task_queue.h"

namespace tamp::controller {

// Removes expired segments, and then has each table swept.
class RetentionManager {
 public:
  RetentionManager(Term& term, Tables& tables, TaskQueue& queue, Sweeper& sweeper);

  void Run(const std::vector<std::string>& table_roots);
  void Tick(const Settings& settings);

 private:
  // Whether it removed any segment.
  bool Expire(const std::string& table_root);

  Term& term_;
  Tables& tables_;
  TaskQueue& queue_;
  Sweeper& sweeper_;
  Instant started_;
  std::optional<Instant> last_run_;
  std::set<std::string> deferred_;  // Tables whose expiry waits for a running subtask.
};

}  // namespace tamp::controller
