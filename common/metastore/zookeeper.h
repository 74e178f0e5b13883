#pragma once

#include <string_view>

#include "common/base/time.h"
#include "common/metastore/metastore.h"

namespace tamp {

// `address` reads HOST:PORT[,HOST:PORT...][/ROOT]. The root is created if it is absent; the default is /tamp.
// With a `login`, USER:PASSWORD, every node under the root is that login's alone, those from before included.
Result<Connector> ZooKeeperConnector(std::string_view address, Millis session_timeout, std::string login = {});

}  // namespace tamp
