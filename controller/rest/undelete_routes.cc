#include "controller/rest/api.h"

namespace tamp::controller {

void AddUndeleteRoutes(const Api& /*api*/) {}

}  // namespace tamp::controller
