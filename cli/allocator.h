#pragma once

namespace tamp::cli {

// Call it before any other thread starts and before Arrow is first used.
void ConfigureAllocation();

}  // namespace tamp::cli
