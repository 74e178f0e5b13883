#include "cli/allocator.h"

#include <sys/prctl.h>

#include <cstdlib>

namespace tamp::cli {

void ConfigureAllocation() {
  // A virtual machine often has to fetch a fresh huge page from its host, which costs more than the page saves.
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  // The program's malloc is tcmalloc, where any thread reuses the large blocks that another freed. Arrow's own
  // allocator holds about 100 MiB for each thread, and still faults most pages in afresh.
  setenv("ARROW_DEFAULT_MEMORY_POOL", "system", /*overwrite=*/0);
}

}  // namespace tamp::cli
