#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "controller/sweeper.h"
#include "controller/tables.h"
#include "controller/task_queue.h"

namespace tamp::controller {

// The changes that operators make, with the rules that protect their data. One that is refused changes nothing.
class Admin {
 public:
  using Schemas = std::map<std::string, Schema, std::less<>>;

  Admin(Term& term, Tables& tables, TaskQueue& queue, Sweeper& sweeper, Schemas schemas);

  const Schemas& schemas() const { return schemas_; }
  Result<const Schema*> FindSchema(std::string_view name) const;
  // Creates or replaces it, in one transaction with a commit to each table that uses it.
  Status PutSchema(const Schema& schema, bool force);
  Status DeleteSchema(std::string_view name);

  // Pairs a config with its schema, and checks it.
  Result<DefinitionPtr> Define(TableConfig config, bool check_tasks) const;
  Status UpdateTable(DefinitionPtr definition, bool force);
  Status DeleteTables(const std::vector<const TableState*>& tables, std::optional<Millis> keep_files_for,
                      bool ignore_running);
  Status DeleteSegments(const TableState& table, std::vector<std::string> names, std::optional<Millis> keep_files_for);
  // A repeat of either does nothing, except that a hold takes a new reason.
  Status Hold(const TableState& table, std::string reason);
  Status Release(const TableState& table);

  // Gives warnings about what the new settings will do.
  Result<std::vector<std::string>> SetClusterConfig(ClusterConfig config);

 private:
  Status CheckTasks(const TableDefinition& table) const;
  Status CheckTimeColumnKept(const TableState& table, const TableDefinition& next) const;
  void DropOutdatedSubtasks(const TableState& table, const TableConfig& next);
  std::vector<const TableState*> TablesUsing(std::string_view schema) const;

  Term& term_;
  Tables& tables_;
  TaskQueue& queue_;
  Sweeper& sweeper_;
  Schemas schemas_;
};

}  // namespace tamp::controller
