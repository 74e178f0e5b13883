#pragma once

#include <string>

#include "common/plugin/plugin.h"

namespace tamp::controller {

// The settings of one ad hoc run on one table.
struct AdhocSettings {
  StringMap overrides;  // Those of the request that differ from the table's.
  StringMap block;      // The table's block, if it has one, with those laid over it.
};

// Checks the block as if the table were written with it. An override that would have no effect is refused by name.
Result<AdhocSettings> ResolveAdhocSettings(const TableDefinition& table, const TaskPlugin& plugin,
                                           const StringMap& asked);

// Of the part of a task's name that a caller may choose.
Status CheckAdhocName(const std::string& name);

}  // namespace tamp::controller
