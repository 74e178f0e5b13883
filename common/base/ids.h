#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace tamp {

// Makes unique ids. A seed replays the same ones. Not safe to share between threads: give each a Fork().
class IdSource {
 public:
  explicit IdSource(uint64_t seed) : state_{seed, ~seed * 0x2545f4914f6cdd1dULL} {}
  static IdSource FromEntropy();

  IdSource Fork();
  std::string Uuid();
  // 16 hexadecimal digits.
  std::string ShortId();

 private:
  uint64_t Next(size_t lane);

  std::array<uint64_t, 2> state_;
};

}  // namespace tamp
