#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

namespace tamp {

// XXH3-64 with seed 0. Stored checksums depend on this choice.
uint64_t Checksum(std::string_view bytes);

// The same checksum, of bytes that arrive in pieces.
class RunningChecksum {
 public:
  RunningChecksum();
  ~RunningChecksum();

  void Add(std::string_view bytes);
  uint64_t value() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tamp
