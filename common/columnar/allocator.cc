#include "common/columnar/allocator.h"

#include <arrow/memory_pool.h>
#include <malloc.h>
#include <sys/prctl.h>

#include <algorithm>
#include <cstdlib>

namespace tamp {

void ChooseAllocator(int64_t memory_limit_bytes, int threads) {
  // A virtual machine often has to fetch a fresh huge page from its host, which costs more than the page saves.
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);

  // Arrow's default, mimalloc, is the quicker one, but it holds on to about 100 MiB of freed memory for each thread.
  constexpr int64_t kRoomyBytesPerThread = int64_t{384} << 20;
  if (memory_limit_bytes >= kRoomyBytesPerThread * threads) return;
#ifdef __GLIBC__
  // Left to itself, glibc raises both thresholds as large blocks are freed, and each thread then keeps up to 64 MiB.
  mallopt(M_MMAP_THRESHOLD, 512 << 10);
  mallopt(M_TRIM_THRESHOLD, 2 << 20);
#endif
  if (std::ranges::count(arrow::SupportedMemoryBackendNames(), "jemalloc") == 0) return;
  setenv("ARROW_DEFAULT_MEMORY_POOL", "jemalloc", /*overwrite=*/0);
}

}  // namespace tamp
