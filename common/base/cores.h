#pragma once

#include <sched.h>

#include <algorithm>

namespace tamp {

// The cores that this process may run on.
inline int UsableCores() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? std::max(CPU_COUNT(&allowed), 1) : 1;
}

}  // namespace tamp
