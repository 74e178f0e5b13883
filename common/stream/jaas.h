#pragma once

#include <string>
#include <string_view>

#include "common/base/status.h"

namespace tamp::stream {

struct Login {
  std::string username;
  std::string password;
};

// Reads Java's `sasl.jaas.config`, for PLAIN and SCRAM. An error quotes none of it.
Result<Login> ParseJaas(std::string_view text);

}  // namespace tamp::stream
