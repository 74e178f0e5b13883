#include "common/base/checksum.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace tamp {

struct RunningChecksum::State {
  XXH3_state_t hash;
};

uint64_t Checksum(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

RunningChecksum::RunningChecksum() : state_(std::make_unique<State>()) { XXH3_64bits_reset(&state_->hash); }
RunningChecksum::~RunningChecksum() = default;

void RunningChecksum::Add(std::string_view bytes) { XXH3_64bits_update(&state_->hash, bytes.data(), bytes.size()); }
uint64_t RunningChecksum::value() const { return XXH3_64bits_digest(&state_->hash); }

}  // namespace tamp
