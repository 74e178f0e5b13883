#include "controller/rest/api.h"

namespace tamp::controller {

void AddRecoveryRoutes(const Api& /*api*/) {}

}  // namespace tamp::controller
