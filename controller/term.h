#pragma once

#include "common/base/event_loop.h"
#include "common/base/ids.h"
#include "common/base/log.h"
#include "common/catalog/record_store.h"
#include "common/metrics/metrics.h"
#include "common/plugin/plugin.h"
#include "controller/journal.h"
#include "controller/outside.h"

namespace tamp::controller {

// What the parts of a leader share. It lasts from winning an election to losing the lead.
struct Term {
  EventLoop& loop;
  Stores stores;
  const PluginSet& plugins;
  Metrics& metrics;
  IdSource ids;
  Journal& journal;
  ClusterConfig config;
  const Outside& outside;
  std::string caller;  // Who sent the request that is being served, if one is.

  // A table was created, redefined or deleted, or the cluster config changed. It must not write at once.
  Callback on_reconfigured = [] {};
  std::function<void(const Status&)> on_deep_store_error = [](const Status&) {};

  Instant Now() const { return loop.Now(); }

  // Deletes a file that nothing will name once the writes submitted so far have landed.
  void DeleteWhenDurable(const std::string& file) const {
    journal.WhenDurable(
        [&loop = loop, deep = stores.deep, file] { loop.Offload([deep, file] { LogIfFailed(deep->Delete(file)); }); });
  }
};

}  // namespace tamp::controller
