#pragma once

#include <string>
#include <vector>

#include "controller/sweeper.h"
#include "controller/tables.h"
#include "controller/task_queue.h"

namespace tamp::controller {

// Stages, switches and reverts table versions, and ends the subtasks that each step leaves with nothing to work on.
// It keeps no state of its own, so a new leader picks up anywhere. A refusal changes nothing.
class Replacements {
 public:
  Replacements(Term& term, Tables& tables, TaskQueue& queue, Sweeper& sweeper)
      : term_(term), tables_(tables), queue_(queue), sweeper_(sweeper) {}

  // Gives the new entry's id. `force_cleanup` first reverts the entries in progress that are in its way.
  Result<std::string> Start(const TableState& table, std::vector<std::string> from, std::vector<std::string> to,
                            bool force_cleanup);
  // An empty `kept` keeps all of the entry's names. A repeat does nothing.
  Status End(const TableState& table, const std::string& id, std::vector<std::string> kept);
  Status Revert(const TableState& table, const std::string& id, bool even_in_progress);

  // Reverts abandoned entries, and forgets those that have had their time, with their backups.
  void Expire(const TableState& table);
  void Tick();

 private:
  Status Append(const TableState& table, Commit commit);
  // The uploads that a staged replacement awaits and that have not ended.
  std::vector<const NamedUpload*> UnfinishedUploads(const TableState& table) const;

  Term& term_;
  Tables& tables_;
  TaskQueue& queue_;
  Sweeper& sweeper_;
};

}  // namespace tamp::controller
