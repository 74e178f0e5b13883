#include "controller/rest/api.h"

namespace tamp::controller {

void AddSweepRoutes(const Api& /*api*/) {}

}  // namespace tamp::controller
