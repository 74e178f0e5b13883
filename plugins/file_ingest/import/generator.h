#pragma once

#include "common/base/status.h"
#include "common/plugin/generator.h"

namespace tamp::file_ingest {

// Packs the files that have not been loaded into subtasks, in the order of their names. A skip's `segment` is a URI.
Result<Plan> PlanImport(const PlanInput& input);

}  // namespace tamp::file_ingest
