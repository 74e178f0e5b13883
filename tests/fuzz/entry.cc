#include <cstdint>
#include <cstdlib>

#include "tests/fuzz/targets.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chose the name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  static const char* const name = std::getenv("TAMP_FUZZ_TARGET");
  static const tamp::test::FuzzTarget target = tamp::test::FuzzTargets().at(name == nullptr ? "" : name);
  target({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
