#include "common/base/ids.h"

#include <fmt/core.h>

#include <random>

namespace tamp {

IdSource IdSource::FromEntropy() {
  std::random_device device;
  IdSource source(0);
  for (uint64_t& lane : source.state_) lane = std::uniform_int_distribution<uint64_t>()(device);
  return source;
}

IdSource IdSource::Fork() {
  IdSource source(0);
  source.state_ = {Next(0), Next(1)};
  return source;
}

// SplitMix64 never repeats a value within a lane.
uint64_t IdSource::Next(size_t lane) {
  uint64_t x = state_[lane] += 0x9e3779b97f4a7c15ULL;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL;
  x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL;
  return x ^ (x >> 31);
}

std::string IdSource::Uuid() {
  const uint64_t high = Next(0);
  const uint64_t low = Next(1);
  return fmt::format("{:08x}-{:04x}-4{:03x}-{:04x}-{:012x}", high >> 32, (high >> 16) & 0xffff, high & 0xfff,
                     0x8000 | ((low >> 48) & 0x3fff), low & 0xffffffffffffULL);
}

std::string IdSource::ShortId() { return fmt::format("{:016x}", Next(0)); }

}  // namespace tamp
