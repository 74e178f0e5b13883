#pragma once

#include <set>
#include <string>
#include <vector>

#include "controller/settings.h"
#include "controller/tables.h"
#include "controller/task_queue.h"

namespace tamp::controller {

// Removes expired segments, and deletes the files of removed ones in three steps: a commit condemns them, they are
// deleted once that commit is durable, and another commit forgets them. A new leader picks up at any step.
class RetentionManager {
 public:
  RetentionManager(Term& term, Tables& tables, TaskQueue& queue);

  void Run(const std::vector<std::string>& table_roots);
  // Only the deletion of files that are due.
  void Sweep(const std::string& table_root);
  void Tick(const Settings& settings);

 private:
  void Expire(const TableState& table, const ClusterConfig& cluster);
  // When the oldest running subtask that reads a whole set of the table began.
  std::optional<Instant> OldestReader(const TableState& table) const;
  void DeleteCondemned(const std::string& table_root, const StringMap& files);

  Term& term_;
  Tables& tables_;
  TaskQueue& queue_;
  Scope scope_;
  Instant started_;
  std::optional<Instant> last_run_;
  std::set<std::string> deferred_;  // Tables whose expiry or sweep waits for a running subtask.
  std::set<std::string> sweeping_;
};

}  // namespace tamp::controller
