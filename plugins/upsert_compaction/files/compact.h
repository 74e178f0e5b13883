#pragma once

#include <string>
#include <vector>

#include "common/plugin/file_compaction.h"

namespace tamp::upsert_compaction {

// Warnings about the table's settings that compacting files does not apply.
std::vector<std::string> CompactionDoubts(const TableDefinition& table);

// For an upsert or a dedup table: writes to the context's store the live rows that one load of the files, in their
// order, would leave. A row that lost or was merged counts as combined, and a winning delete as dropped. After an
// error nothing that it wrote remains.
Result<CompactResult> Compact(const CompactJob& job, const ExecutionContext& context);

}  // namespace tamp::upsert_compaction
