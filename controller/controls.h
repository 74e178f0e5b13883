#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "controller/tables.h"

namespace tamp::controller {

// What is out of service: stopped task types, paused and quarantined tables, and drained minions.
class Controls {
 public:
  Controls(Term& term, const Tables& tables, ControlsRecord stored);

  Callback on_change = [] {};

  bool IsStopped(std::string_view task_type) const;
  const TableControls& OfTable(std::string_view root) const;
  const MinionControls& OfMinion(std::string_view name) const;
  const ControlsRecord& record() const { return record_; }
  // Why such work is neither planned nor started, if it is not.
  std::optional<std::string> HoldOn(std::string_view table_root, std::string_view task_type, bool ingests) const;

  void SetStopped(const std::string& task_type, bool stopped);
  void SetPaused(const TableState& table, bool paused);
  void SetMinion(const std::string& name, MinionControls controls);
  // One of the table's subtasks is known to have crashed a minion. Too many of those quarantine it.
  void NoteCrash(const TableState& table);
  void LiftQuarantine(const TableState& table);

 private:
  void Save();

  Term& term_;
  const Tables& tables_;
  ControlsRecord record_;
};

}  // namespace tamp::controller
