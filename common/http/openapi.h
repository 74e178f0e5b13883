#pragma once

#include <functional>
#include <string>

#include "common/http/router.h"
#include "common/http/tokens.h"

namespace tamp::http {

struct ApiFacts {
  std::string title;
  std::string version;
  std::function<Role(const Request&)> role_needed;
};

// GET /openapi.json: an OpenAPI 3 document of all the routes that the router has when it is asked.
void AddOpenApiRoute(Router& router, ApiFacts facts);

}  // namespace tamp::http
