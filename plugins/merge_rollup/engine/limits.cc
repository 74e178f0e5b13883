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

  const int64_t used_threads = std::clamp<int64_t>(memory_bytes / kLeastBytesPerThread, 1, std::max(threads, 1));
  const int64_t usable = std::max(memory_bytes - used_threads * kFixedBytesPerThread, 8 * kMiB);
  // The shares leave a quarter for memory that is freed but not yet reused.
  const int64_t sort_bytes = std::min(usable * 35 / 100 / (used_threads + 1), kMostSortBytes);
  return {.threads = static_cast<int>(used_threads),
          .waiting_bytes = usable * 6 / 100,
          .sort_bytes = sort_bytes,
          .row_group_bytes = sort_bytes / 2,
          .run_shelf_bytes = usable * 20 / 100,
          .pending_shelf_bytes = usable * 20 / 100,
          .encoded_shelf_bytes = usable * 10 / 100};
}

}  // namespace tamp::merge_rollup
