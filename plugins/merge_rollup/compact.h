#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/plugin/file_compaction.h"
#include "plugins/merge_rollup/config.h"

namespace tamp::merge_rollup {

// The merges that compacting files for this table applies in turn: its levels, or only the one named, or else a plain
// concat where it has none.
Result<std::vector<MergeSettings>> CompactionSteps(const TableDefinition& table,
                                                   const std::optional<std::string>& level);
// Warnings about task settings that are probably mistakes.
std::vector<std::string> CompactionDoubts(const TableDefinition& table);

// Merges files that belong to no table into the context's store. After an error nothing that it wrote remains there.
Result<CompactResult> Compact(const CompactJob& job, const std::vector<MergeSettings>& steps,
                              const ExecutionContext& context);

}  // namespace tamp::merge_rollup
