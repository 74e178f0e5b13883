#pragma once

#include <string>
#include <vector>

#include "cli/command.h"
#include "common/http/access.h"
#include "common/http/tls.h"

namespace tamp::cli {

struct Security {
  http::AccessRules access;
  http::TlsIdentity tls;
  std::string authorities;  // For calls to other servers.
};

std::vector<Flag> SecurityFlags();
// Refuses to leave a server open beyond loopback by oversight.
Result<Security> ReadSecurityFlags(const Arguments& arguments, const std::string& host,
                                   const std::string& advertised_host);

// --tls-ca, which clients have too. Without it, the file's name is empty.
Flag AuthoritiesFlag();
Result<std::string> ReadAuthoritiesFlag(const Arguments& arguments);

}  // namespace tamp::cli
