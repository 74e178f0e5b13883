#pragma once

#include <fmt/core.h>

#include <string>

namespace tamp::http {

// http://host:port, with an IPv6 address in brackets.
inline std::string BaseUrl(const std::string& host, int port, bool tls = false) {
  return fmt::format("{}://{}:{}", tls ? "https" : "http",
                     host.find(':') == std::string::npos ? host : "[" + host + "]", port);
}

}  // namespace tamp::http
