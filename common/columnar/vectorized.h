#pragma once

namespace tamp {

#ifdef __x86_64__
template <typename Loop>
[[gnu::target("avx2,bmi2"), gnu::flatten]] auto WithAvx2(Loop loop) {
  return loop();
}
#endif

// Runs a loop as compiled for the widest vectors that this processor has. Capture by value, so that the compiler can
// see that the loop's stores leave its bounds and pointers alone.
template <typename Loop>
auto Vectorized(Loop loop) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) return WithAvx2(loop);
#endif
  return loop();
}

}  // namespace tamp
