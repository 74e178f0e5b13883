#pragma once

#include "common/http/router.h"
#include "minion/progress.h"

namespace tamp::minion {

// GET /tasks/subtask/progress. The board has to outlive the router.
void AddProgressRoute(http::Router& router, const ProgressBoard& progress);

}  // namespace tamp::minion
