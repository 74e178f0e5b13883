#pragma once

#include <memory>

#include "common/deepstore/deep_store.h"
#include "common/http/router.h"
#include "common/http/tokens.h"
#include "common/metrics/metrics.h"
#include "common/model/table_config.h"
#include "controller/rest/gate.h"
#include "controller/rest/peers.h"
#include "controller/rest/source_files.h"

namespace tamp::controller {

// On a controller or a minion.
http::Role RoleNeededFor(const http::Request& request);

// The controller's REST API. A standby answers what is about its own process, and serves segments' files. It passes
// everything else to the leader.
class RestService {
 public:
  RestService(Gate gate, std::shared_ptr<DeepStore> deep_store, const Metrics& metrics, VariableLookup variables,
              Peers peers, sources::Rules sources);
  RestService(const RestService&) = delete;
  RestService& operator=(const RestService&) = delete;

  // For a process that has routes of its own to add before serving.
  http::Router& router() { return router_; }
  http::Response Serve(http::Request request) const;

 private:
  Gate gate_;
  Peers peers_;
  http::Router router_;
};

}  // namespace tamp::controller
