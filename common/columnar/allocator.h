#pragma once

#include <cstdint>

namespace tamp {

// Picks the allocator that lets this process stay within its memory limit while `threads` threads work on rows. Call
// it before any other thread starts and before Arrow is first used. ARROW_DEFAULT_MEMORY_POOL overrides the choice.
void ChooseAllocator(int64_t memory_limit_bytes, int threads);

}  // namespace tamp
