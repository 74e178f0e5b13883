#include "plugins/merge_rollup/engine/limits.h"

#include <algorithm>

namespace tamp::merge_rollup {

Limits PlanLimits(int64_t memory_bytes, int threads) {
  constexpr int64_t kMiB = int64_t{1} << 20;
  constexpr int64_t kLeastBytesPerThread = 48 * kMiB;
  // A reader's pages and its batch in the making, and a compressor.
  constexpr int64_t kFixedBytesPerThread = 16 * kMiB;
  // Larger sorts are no quicker, as they leave the processor's cache.
  constexpr int64_t kMostSortBytes = 128 * kMiB;
  constexpr int64_t kMostWaitingBytesPerThread = 24 * kMiB;

  const int64_t used_threads = std::clamp<int64_t>(memory_bytes / kLeastBytesPerThread, 1, std::max(threads, 1));
  const int64_t usable = std::max(memory_bytes - used_threads * kFixedBytesPerThread, 8 * kMiB);
  // One more sort's worth of rows may be gathering or queued, for a sort or else for a row group.
  const int64_t sort_bytes = std::min(usable * 60 / 100 / (used_threads + 1), kMostSortBytes);
  const int64_t waiting_bytes = std::min(usable * 5 / 100, used_threads * kMostWaitingBytesPerThread);
  const int64_t shared_text_bytes = sort_bytes / 8;
  // The rest is for wide readers, and for memory that has been freed, but not yet used again.
  const int64_t shared_out = usable * 80 / 100;
  return {.threads = static_cast<int>(used_threads),
          .reader_bytes = kFixedBytesPerThread / 2 + usable / 10 / used_threads,
          .waiting_bytes = waiting_bytes,
          .sort_bytes = sort_bytes,
          .row_group_bytes = sort_bytes / 3,
          .shelf_bytes = shared_out - waiting_bytes - sort_bytes * (used_threads + 1) - shared_text_bytes,
          .passing_bytes = sort_bytes,
          .shared_text_bytes = shared_text_bytes};
}

size_t MostMergedRuns(const Limits& limits, int64_t columns) {
  constexpr int64_t kLeastBlockBytesPerColumn = 4096;
  constexpr size_t kLeastRuns = 4;
  const auto runs = static_cast<size_t>(limits.sort_bytes / 2 / (kLeastBlockBytesPerColumn * columns));
  return std::min(std::max(runs, kLeastRuns), limits.max_merged_runs);
}

}  // namespace tamp::merge_rollup
