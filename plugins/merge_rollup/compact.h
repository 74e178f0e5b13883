#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/plugin/executor.h"
#include "plugins/merge_rollup/config.h"

namespace tamp::merge_rollup {

// The merges that compacting files for this table applies in turn: its levels, or only the one named, or else a plain
// concat where it has none.
Result<std::vector<MergeSettings>> CompactionSteps(const TableDefinition& table,
                                                   const std::optional<std::string>& level);
// Warnings about task settings that are probably mistakes.
std::vector<std::string> CompactionDoubts(const TableDefinition& table);

struct CompactJob {
  DefinitionPtr table;
  std::vector<MergeSettings> steps;
  std::vector<std::string> files;  // Users' Parquet or CSV files on this machine.
  StringMap reader_options;
  std::string run_id;  // Unique, and safe in a file name.
};

struct CompactResult {
  std::vector<Segment> segments;
  RowAccount rows;  // Checked against the segments: read = their rows + combined + dropped.
  int64_t input_bytes = 0;
  int64_t spilled_bytes = 0;
  std::vector<std::string> warnings;
};

// Merges files that belong to no table into the context's store. After an error nothing that it wrote remains there.
Result<CompactResult> Compact(const CompactJob& job, const ExecutionContext& context);

}  // namespace tamp::merge_rollup
