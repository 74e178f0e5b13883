#pragma once

#include "common/http/router.h"
#include "minion/progress.h"

namespace tamp::minion {

// The board has to outlive the router.
void AddProgressRoutes(http::Router& router, const ProgressBoard& progress);

}  // namespace tamp::minion
