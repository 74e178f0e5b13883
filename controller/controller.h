#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "common/base/ids.h"
#include "common/catalog/record_store.h"
#include "common/metastore/session_keeper.h"
#include "common/metastore/watcher.h"
#include "common/metrics/metrics.h"
#include "common/plugin/plugin.h"
#include "controller/outside.h"

namespace tamp::controller {

class Follower;
class Leader;

// All that a controller takes from the world.
struct Environment {
  EventLoop& loop;
  Connector connect;
  std::shared_ptr<DeepStore> deep_store;
  const PluginSet& plugins;
  Metrics& metrics;
  IdSource ids;
  std::string url;  // Where other controllers reach this one.
  // For what waiting cannot mend, such as records from a later release. The controller has stopped by then.
  std::function<void(const Status&)> on_fatal;
  Outside outside;
  std::string announced_store;  // What minions open, if that is more than the deep store's URI.
  // Whether an error of the deep store may pass by itself, even if the store has never worked.
  std::function<bool(const Status&)> is_outage = [](const Status&) { return false; };
};

// Stands for election, and leads when it wins. It lives on its loop's thread.
class Controller {
 public:
  explicit Controller(Environment environment);
  ~Controller();

  // Null unless this controller leads and has loaded the cluster.
  Leader* leader() { return leader_.get(); }
  // These two are set while another controller leads.
  const Follower* follower() const { return follower_.get(); }
  const std::optional<std::string>& other_leader_url() const { return other_leader_url_; }
  // What keeps it from leading or standing by. Empty if nothing is known to.
  const std::string& obstacle() const {
    return sessions_ && !sessions_->last_error().empty() ? sessions_->last_error() : last_error_;
  }

 private:
  struct Standing;

  static Result<Standing> Campaign(const Stores& stores, const LeaderRecord& self, IdSource ids, const Watch& watch);
  void OnSession(std::shared_ptr<Metastore> session);
  void OnStanding(const Stores& stores, Standing standing);
  void OnError(const Status& error);

  Environment environment_;
  Scope scope_;
  bool has_joined_ = false;
  std::string last_error_;
  std::optional<std::string> other_leader_url_;
  std::unique_ptr<Watcher<Standing>> election_;
  std::unique_ptr<Follower> follower_;
  std::unique_ptr<Leader> leader_;
  std::unique_ptr<SessionKeeper> sessions_;
};

}  // namespace tamp::controller
