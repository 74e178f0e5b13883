#pragma once

#include <cstdlib>
#include <string_view>

namespace tamp::test {

// For the copies of product code in `simulate_broken`: whether this run goes without the safeguard.
inline bool Removed(std::string_view safeguard) {
  const char* chosen = std::getenv("TAMP_REMOVE");
  return chosen != nullptr && safeguard == chosen;
}

}  // namespace tamp::test
