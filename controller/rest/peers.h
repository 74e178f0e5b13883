#pragma once

#include <string>

#include "common/http/client.h"

namespace tamp::controller {

// How a controller calls the cluster's other servers. Either all of them speak TLS, or none.
struct Peers {
  bool tls = false;
  std::string authorities;
  std::string own_url;  // How they call this one.

  // Servers have no token of their own: they pass on their caller's.
  Result<http::Response> SendFor(const http::Request& caller, http::Call call) const {
    if (const auto token = Lookup(caller.headers, "authorization")) call.headers["authorization"] = *token;
    call.authorities = authorities;
    return http::Send(call);
  }
};

}  // namespace tamp::controller
