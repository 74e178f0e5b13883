#include "controller/health_gate.h"

#include <future>

#include "common/catalog/layout.h"
#include "common/catalog/stored_cluster.h"
#include "common/health/prober.h"

namespace tamp::controller {
namespace {

using health::Category;

// The call that failed has had a longer one.
constexpr Millis kConfirmDeadline = std::chrono::seconds(2);

Status ProbeMetastore(Metastore& store) { return store.Get(layout::kEpoch, nullptr).status(); }

Status ProbeDeepStore(DeepStore& store, const std::string& file) {
  TAMP_TRY(CheckMounted(store));
  TAMP_TRY(store.Replace(file, "probe"));
  return store.Delete(file);
}

}  // namespace

HealthGate::HealthGate(Term& term, Tables& tables)
    : term_(term),
      tables_(tables),
      scope_(term.loop),
      metastore_{Category::kMetadataService, term.outside.metastore_address},
      deep_store_{Category::kDeepStore, term.stores.deep->Uri("")},
      urls_(std::make_shared<health::UrlSignals>(term.loop, term.outside.check_url)),
      monitor_(term.loop, term.metrics) {
  monitor_.AddProvider(errors_);
  monitor_.AddProvider(urls_);
  term_.journal.on_deep_store_error = [this](const Status& error) {
    Report(deep_store_, error.message(), term_.Now());
  };
  term_.on_deep_store_error = [this](const Status&) { SuspectDeepStore(); };
  Sync();
  CheckMetastore();
  CheckDeepStore();
}

void HealthGate::Sync() {
  settings_ = SettingsOrDefaults(term_.config).health;
  needs_.clear();
  std::map<std::string, std::set<StreamCluster>> clusters;  // By address.
  std::set<std::string> urls;
  for (const TableState* table : tables_.Named()) {
    const Needs& needs = needs_[table->root] = controller::NeedsOf(*table->definition, term_.plugins);
    for (const StreamSource& source : needs.sources) clusters[source.cluster.address].insert(source.cluster);
    for (const auto& [type, sink] : needs.sinks) clusters[sink.address].insert(sink);
    urls.insert(needs.urls.begin(), needs.urls.end());
  }
  std::map<health::Target, health::Tracking> targets;
  for (auto& [address, ways] : clusters) targets[{Category::kBroker, address}] = {BrokerProbe(std::move(ways))};
  for (const std::string& url : urls) {
    targets[{Category::kBroker, url}] = {
        [check = term_.outside.check_url, url](Millis deadline) { return check(url, deadline); }};
  }
  TrackOwnStores(targets);
  monitor_.Configure(settings_.monitor);
  tracked_ = targets;
  monitor_.Track(std::move(targets));
  urls_->Poll(urls);
}

// Tables may reach one cluster with different settings, and one table's mistake in them is no outage.
health::Probe HealthGate::BrokerProbe(std::set<StreamCluster> ways) const {
  return [clusters = term_.outside.streams, ways = std::move(ways)](Millis deadline) {
    std::vector<std::future<Status>> tries;
    tries.reserve(ways.size());
    const std::launch how = ways.size() == 1 ? std::launch::deferred : std::launch::async;
    for (const StreamCluster& way : ways) {
      tries.push_back(std::async(how, [cluster = clusters->Get(way), deadline] { return cluster->Probe(deadline); }));
    }
    Status outcome;
    for (std::future<Status>& each : tries) {
      outcome = each.get();
      if (outcome.code() != Code::kUnavailable) return Status();
    }
    return outcome;
  };
}

// The leader has just loaded the cluster from these two.
void HealthGate::TrackOwnStores(std::map<health::Target, health::Tracking>& targets) {
  targets[metastore_] = {[meta = term_.stores.meta](Millis) { return ProbeMetastore(*meta); }, true};
  targets[deep_store_] = {[deep = term_.stores.deep, file = layout::ProbeFile(term_.journal.epoch())](Millis) {
                            return ProbeDeepStore(*deep, file);
                          },
                          true};
}

// An idle leader makes no call that could fail.
void HealthGate::CheckMetastore() {
  scope_.Post(
      [this] {
        if (!enabled()) return CheckMetastore();
        scope_.Await([meta = term_.stores.meta] { return ProbeMetastore(*meta); },
                     [this, began = term_.Now()](const Status& status) {
                       if (status.code() == Code::kUnavailable) Report(metastore_, status.message(), began);
                       CheckMetastore();
                     });
      },
      std::chrono::seconds(2));
}

// It only reads, since a bucket that keeps versions would keep each probe's file.
void HealthGate::CheckDeepStore() {
  scope_.Post(
      [this] {
        if (!enabled()) return CheckDeepStore();
        scope_.Await([deep = term_.stores.deep] { return CheckMounted(*deep); },
                     [this](const Status& status) {
                       if (!status.ok()) SuspectDeepStore();
                       CheckDeepStore();
                     });
      },
      std::chrono::seconds(30));
}

void HealthGate::Suspect(const health::Target& target) {
  const auto tracking = tracked_.find(target);
  if (!enabled() || tracking == tracked_.end()) return;
  if (monitor_.statuses().at(target).state != health::State::kHealthy || suspected_.contains(target)) return;
  const auto suspicion = suspected_[target] = std::make_shared<Suspicion>(Suspicion{term_.Now()});
  scope_.Await([probe = tracking->second.probe] { return probe(kConfirmDeadline); },
               [this, target, suspicion](const Status& outcome) { Settle(target, suspicion, outcome); });
  // The deep store's calls take no deadline.
  scope_.Post(
      [this, target, suspicion] {
        Settle(target, suspicion, Unavailable("no answer within {}", FormatPeriod(health::kProbeDeadline)));
      },
      health::kProbeDeadline);
}

void HealthGate::Settle(const health::Target& target, const std::shared_ptr<Suspicion>& suspicion,
                        const Status& outcome) {
  const auto current = suspected_.find(target);
  if (current == suspected_.end() || current->second != suspicion) return;
  suspected_.erase(current);
  if (!outcome.ok()) Report(target, outcome.message(), suspicion->began);
  for (const auto& verdict : suspicion->verdicts) verdict(!outcome.ok() && enabled());
}

void HealthGate::ConfirmDeepStoreOutage(Instant began, std::function<void(bool down)> verdict) {
  if (!enabled()) return verdict(false);
  // A call to a frozen store may time out only after the store is back.
  const health::TargetStatus& status = monitor_.statuses().at(deep_store_);
  if (status.state != health::State::kHealthy || (deep_store_has_failed_ && began < status.since)) return verdict(true);
  SuspectDeepStore();
  suspected_.at(deep_store_)->verdicts.push_back(std::move(verdict));
}

const Needs* HealthGate::NeedsOf(std::string_view table_root) const {
  const auto found = needs_.find(table_root);
  return found == needs_.end() ? nullptr : &found->second;
}

std::vector<health::Target> HealthGate::BrokersOf(std::string_view table_root, std::string_view task_type) const {
  std::set<health::Target> targets;
  if (const Needs* needs = NeedsOf(table_root)) {
    for (const StreamSource& source : needs->sources) targets.insert({Category::kBroker, source.cluster.address});
    for (const std::string& url : needs->urls) targets.insert({Category::kBroker, url});
    for (const auto& [type, sink] : needs->sinks) {
      if (type == task_type) targets.insert({Category::kBroker, sink.address});
    }
  }
  return {targets.begin(), targets.end()};
}

void HealthGate::Report(const health::Target& target, const std::string& reason, Instant seen) {
  if (!enabled() || !monitor_.statuses().contains(target)) return;
  if (target == deep_store_) deep_store_has_failed_ = true;
  errors_->Report(target, reason, seen);
}

std::vector<HealthGate::Hold> HealthGate::HoldsOn(const TableState& table, std::string_view task_type) const {
  if (!enabled()) return {};
  std::vector<health::Target> targets;
  // Someone is waiting for an upload's reply, so it is held only by what it cannot do without.
  if (task_type != term_.plugins.upload_type) {
    if (!IgnoresBrokerHealth(table.config(), task_type)) targets = BrokersOf(table.root, task_type);
    targets.push_back(metastore_);
  }
  targets.push_back(deep_store_);
  std::vector<Hold> holds;
  for (const health::Target& target : targets) {
    const auto found = monitor_.statuses().find(target);
    const health::TargetStatus status = found == monitor_.statuses().end() ? health::TargetStatus() : found->second;
    if (status.state == health::State::kHealthy) continue;
    const std::string how =
        status.state == health::State::kUnprobed ? "has not been probed yet" : "is unhealthy: " + status.reason;
    holds.push_back({target, fmt::format("{} {} {}", CategoryName(target.category), target.address, how)});
  }
  return holds;
}

}  // namespace tamp::controller
