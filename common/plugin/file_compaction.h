#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/plugin/executor.h"

// Compacting files that belong to no cluster.
namespace tamp {

struct CompactJob {
  DefinitionPtr table;
  std::vector<std::string> files;  // Users' files on this machine.
  StringMap reader_options;
  std::string run_id;  // Unique, and safe in a file name.
};

struct CompactResult {
  std::vector<Segment> segments;
  RowAccount rows;  // Checked against the segments: read = their rows + combined + dropped.
  int64_t input_bytes = 0;
  int64_t spilled_bytes = 0;
  int64_t copied_rows = 0;  // By the last step, in row groups that it did not decode.
  std::vector<std::string> warnings;
};

// The result, if its rows add up. If not, its files are deleted. `input_rows` is 0 where it is not known.
Result<CompactResult> KeepIfAccounted(CompactResult result, int64_t input_rows, DeepStore& store);

}  // namespace tamp
