#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/security_flags.h"
#include "common/deepstore/deep_store.h"
#include "common/metastore/metastore.h"
#include "common/s3/settings.h"
#include "minion/runner.h"

namespace tamp::cli {

struct MinionOptions {
  minion::Resources resources;
  std::vector<std::string> tags;
  Millis drain_timeout{0};
};

// One process: a controller if it has a deep store, a minion if it has those options, or both.
struct ServerOptions {
  std::string host;
  std::string advertised_host;
  int port = 0;
  Security security;
  Connector connect;
  std::string metastore_address;
  std::shared_ptr<DeepStore> deep_store;
  Result<s3::Settings> s3 = s3::Settings();
  std::vector<std::string> ingest_roots;  // These two are absolute, and hold no link.
  std::vector<std::string> closed_folders;
  std::optional<MinionOptions> minion;
  std::optional<std::string> plugin_dir;
};

// Serves until SIGINT or SIGTERM, or until the controller meets an error that waiting cannot mend.
Status Serve(const ServerOptions& options);

}  // namespace tamp::cli
