#pragma once

#include <memory>
#include <string>

#include "common/health/providers.h"
#include "common/stream/stream.h"

namespace tamp::controller {

// What a leader watches besides its stores.
struct Outside {
  std::shared_ptr<stream::Clusters> streams;
  health::UrlSignals::Check check_url;
  std::string metastore_address;  // For people.
};

}  // namespace tamp::controller
