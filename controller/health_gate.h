#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "common/health/providers.h"
#include "controller/needs.h"
#include "controller/settings.h"
#include "controller/tables.h"

namespace tamp::controller {

// Tells the health monitor what the tables depend on, and says which work has to wait for a target.
class HealthGate {
 public:
  struct Hold {
    health::Target target;
    std::string reason;
  };

  HealthGate(Term& term, Tables& tables);

  health::Monitor& monitor() { return monitor_; }
  const health::Monitor& monitor() const { return monitor_; }
  bool enabled() const { return settings_.monitor.enabled; }
  bool pauses_partitions() const { return enabled() && settings_.pause_partitions; }

  // Call it after a table or the cluster config has changed.
  void Sync();
  // Null for a table that is deleted.
  const Needs* NeedsOf(std::string_view table_root) const;
  // The brokers that the table's work depends on, and those that this task type writes to.
  std::vector<health::Target> BrokersOf(std::string_view table_root, std::string_view task_type = "") const;

  // A call has failed, here or on a minion. That may be the fault of one table's settings or of one minion's network,
  // so it counts against the target only if a probe made at once fails too.
  void Suspect(const health::Target& target);
  void SuspectDeepStore() { Suspect(deep_store_); }
  // For work that began at `began` and has met an error of the deep store. `verdict` learns, now or after a probe,
  // whether the leader has found the store down since then.
  void ConfirmDeepStoreOutage(Instant began, std::function<void(bool down)> verdict);

  // Every target that keeps this type's subtasks of the table from being dispatched.
  std::vector<Hold> HoldsOn(const TableState& table, std::string_view task_type) const;

 private:
  // A probe that is under way, and those who wait for it.
  struct Suspicion {
    Instant began;
    std::vector<std::function<void(bool down)>> verdicts;
  };

  void Settle(const health::Target& target, const std::shared_ptr<Suspicion>& suspicion, const Status& outcome);
  // `seen` is when the call that failed began.
  void Report(const health::Target& target, const std::string& reason, Instant seen);
  health::Probe BrokerProbe(std::set<StreamCluster> ways) const;
  void TrackOwnStores(std::map<health::Target, health::Tracking>& targets);
  void CheckMetastore();
  void CheckDeepStore();

  Term& term_;
  Tables& tables_;
  Scope scope_;
  HealthSettings settings_;
  std::map<health::Target, health::Tracking> tracked_;
  std::map<health::Target, std::shared_ptr<Suspicion>> suspected_;
  const health::Target metastore_;
  const health::Target deep_store_;
  bool deep_store_has_failed_ = false;
  std::map<std::string, Needs, std::less<>> needs_;  // By table root.
  std::shared_ptr<health::ErrorSignals> errors_ = std::make_shared<health::ErrorSignals>();
  std::shared_ptr<health::UrlSignals> urls_;
  health::Monitor monitor_;
};

}  // namespace tamp::controller
