#pragma once

#include <string>
#include <string_view>

#include "common/base/status.h"

namespace tamp::http {

struct WebUrl {
  bool tls = false;
  std::string authority;  // The host and port as they were written.
  std::string host;       // Without an IPv6 address's brackets.
  std::string port;
  std::string target;  // The path and query.
};

// Takes http and https URLs with no user name or password. An error does not repeat the URL.
Result<WebUrl> ParseWebUrl(std::string_view text);

}  // namespace tamp::http
