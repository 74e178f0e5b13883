#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/http/message.h"
#include "common/http/tokens.h"

namespace tamp::http {

struct AccessRules {
  std::optional<Tokens> tokens;
  std::vector<std::string> own_hosts;  // The names that the server goes by, beside localhost and any IP address.
};

// The reply to a request that may not go on. `needed` is kAdmin for one that changes something.
std::optional<Response> Refusal(const AccessRules& rules, const Request& request, Role needed);

}  // namespace tamp::http
