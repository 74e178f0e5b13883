#pragma once

#include "common/base/json_fwd.h"
#include "common/catalog/records.h"

// A table's history as the REST API shows it.
namespace tamp::controller {

// [{path, before, after}] for each setting that differs, where null is absent. Columns go by their names.
Json DefinitionChanges(const TableDefinition& before, const TableDefinition& after);

Json HistoryEntry(const ArchivedCommit& archived);

}  // namespace tamp::controller
