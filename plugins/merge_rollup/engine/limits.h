#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

namespace tamp::merge_rollup {

// How one merge divides its memory. No value changes which rows come out.
struct Limits {
  int threads = 1;
  int64_t reader_bytes = std::numeric_limits<int64_t>::max();  // The pages that one thread's reader holds.

  int64_t waiting_bytes = 0;      // Batches that were read ahead of their turn.
  int64_t sort_bytes = 0;         // The working memory of one sort. Each thread may run one.
  int64_t row_group_bytes = 0;    // The rows that one thread encodes at once.
  int64_t shelf_bytes = 0;        // Runs, rows and row groups that wait for others. The rest is spilled.
  int64_t passing_bytes = 0;      // More of the shelf, for rows that wait only for their row group to fill.
  int64_t shared_text_bytes = 0;  // The dictionaries that all runs use.

  int64_t least_copied_rows = 50'000;   // Readers scan smaller row groups too slowly.
  size_t max_merged_runs = 128;         // More than this are merged in several passes. At least 2.
  size_t max_divisions_per_batch = 64;  // A concat whose rows scatter more widely is sorted by division.
};

// Uses fewer threads than it is offered where the memory cannot feed them all.
Limits PlanLimits(int64_t memory_bytes, int threads);

// How many runs of rows this wide are merged at once. Fewer runs have larger blocks, and each block keeps two keys
// in memory and costs something for every column.
size_t MostMergedRuns(const Limits& limits, int64_t columns);

}  // namespace tamp::merge_rollup
