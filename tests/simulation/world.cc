#include "tests/simulation/world.h"

#include <algorithm>

namespace tamp::test {
namespace {

constexpr Millis kStorm = std::chrono::seconds(24);
constexpr Millis kRecoveryLimit = std::chrono::minutes(10);

constexpr const char* kFromTopic = R"({"tableIndexConfig": {"streamConfigs": {
    "streamType": "kafka", "stream.kafka.topic.name": "orders", "stream.kafka.broker.list": "kafka:9092",
    "stream.kafka.decoder.class.name": "JSONMessageDecoder",
    "stream.kafka.consumer.prop.auto.offset.reset": "smallest", "stream.commit.interval": "4s"}}})";

}  // namespace

uint64_t World::Play() {
  // The processes call back into this object, so they have to go before its members do.
  const std::shared_ptr<void> shut_down(nullptr, [this](void*) {
    minions.clear();
    controllers.clear();
  });
  Prepare();
  stormy_ = true;
  UseCluster();
  for (const Instant end = simulation.now() + kStorm; simulation.now() < end;) {
    Advance();
    // By step and not by time, so that faults fall where most happens.
    if (OneIn(80)) Strike();
  }
  stormy_ = false;
  Recover();
  return auditor_->fingerprint();
}

void World::Prepare() {
  ids = IdSource(seed_);
  for (int partition = 0; partition < kOrderPartitions; ++partition) broker_.log[partition] = {};
  Configure({{"schedule", "0/10 * * * * ?"}}, R"({"segmentsConfig": {"replacedSegmentsRetentionPeriod": "0s"}})");
  Create(kFromTopic);
  Must(leader().admin.SetClusterConfig({{"MergeRollupTask.timeoutMs", "4000"},
                                        {"UpsertCompactMergeTask.timeoutMs", "4000"},
                                        {"FileIngestTask.timeoutMs", "4000"}}));
  Settle();
  minions.clear();
  controllers.clear();

  auditor_.emplace(ledger_, Must(OpenDeepStore(deep_store->Uri(""))), std::vector{StoredTable(), StoredTable(kOrders)});
  simulation.on_transaction = [this](const SimulatedProcess& sender, const Ops& ops, bool landed) {
    using enum Auditor::Sender;
    const bool is_minion = dynamic_cast<const MinionProcess*>(&sender) != nullptr;
    auditor_->OnTransaction(&sender == &outside_ ? kNetwork : (is_minion ? kMinion : kController), ops, landed);
  };
  deep_store->before = [this](WatchedStore::Call call, std::string_view path) {
    if (store_down_) return IoError("the store is down");
    if (call == WatchedStore::Call::kDelete) auditor_->OnDeletion(path);
    return Status();
  };
  simulation.latency = [this](const SimulatedProcess&) {
    return UpTo(stormy_ && OneIn(60) ? Millis(6000) : Millis(20));
  };
  loss_odds_ = 8 + random_() % 40;
  for (Host& host : hosts_) Launch(host);
}

void World::Advance() {
  Require(simulation.Step(Instant::max()), "nothing is left to happen");
  auditor_->Check();
  for (const ControllerProcess& process : controllers) {
    // One that has never reached the deep store gives up, and its supervisor starts it again.
    if (process.fatal.ok()) continue;
    Require(process.fatal.code() == Code::kIo, "a controller stopped: {}", process.fatal.message());
    Host& host = *std::ranges::find(hosts_, &process, &Host::process);
    if (host.struck) continue;
    host.struck = true;
    return Crash(host);
  }
}

controller::Leader* World::AwakeLeader() {
  for (const ControllerProcess& process : controllers) {
    if (!process.frozen && process.controller->leader() != nullptr) return process.controller->leader();
  }
  return nullptr;
}

// With the faults over, an operator has to do no more than undo what operators did, and retry what is parked.
void World::Recover() {
  const Instant deadline = simulation.now() + kRecoveryLimit;
  for (int calm_looks = 0; calm_looks < 2; calm_looks = AtRest() ? calm_looks + 1 : 0) {
    Require(simulation.now() < deadline, "the cluster is stuck");
    for (const Instant end = simulation.now() + std::chrono::seconds(3); simulation.now() < end;) Advance();
  }
  for (const auto& [root, table] : auditor_->tables()) {
    Require(StoredTable(table.name()).version == table.version, "a commit to {} went unseen", table.name());
    auditor_->CheckRows(table);
    for (const auto& [name, segment] : table.segments) Require(Exists(root + "/" + segment.file), "{} is gone", name);
  }
  Require(leader().fleet.minions().size() == minions.size(), "a minion has not come back");
}

bool World::AtRest() {
  controller::Leader* lead = AwakeLeader();
  if (lead == nullptr || store_down_ || broker_.down || std::ranges::any_of(hosts_, &Host::struck)) return false;
  bool idle = std::ranges::all_of(ledger_.uploads, &Upload::acknowledged);
  for (const std::string& type : std::vector(lead->controls.record().stopped_types))
    lead->controls.SetStopped(type, false);
  const std::vector<const TableState*> tables = lead->tables.Named();
  for (const TableState* table : tables) {
    lead->controls.SetPaused(*table, false);
    lead->task_admin.Retry(*table, "");
  }
  // Generators have to run out of work.
  Require(lead->scheduler.Schedule({.tables = tables}).errors.empty(), "a generator failed");
  for (const TableState* table : tables) {
    idle = idle && lead->queue.Unfinished(table->root).empty() &&
           lead->tables.publisher().ProgressOf(table->root).version == table->version;
  }
  for (const auto& [partition, position] : orders().streams.positions.at("orders"))
    idle = idle && position.next_offset == std::ssize(ledger_.topic.at(partition));
  return idle;
}

}  // namespace tamp::test
