#include "common/base/json.h"
#include "controller/leader.h"
#include "controller/rest/api.h"

namespace tamp::controller {
namespace {

using health::Category;

constexpr Metric kUnhealthy{"tamp_health_unhealthy_targets", "Targets that are down."};
constexpr Metric kHeld{"tamp_health_held_subtasks", "Waiting subtasks that the target holds."};
constexpr Metric kPaused{"tamp_health_paused_partitions", "Partitions that are paused by an outage of the target."};

// A subtask whose partition alone is paused counts against that partition's cluster.
std::map<health::Target, int64_t> HeldByTarget(const Leader& leader) {
  std::map<health::Target, int64_t> held;
  for (const auto& [lane, waiting] : leader.queue.lanes()) {
    const TableState* table = leader.tables.FindByRoot(lane.table_root);
    if (table == nullptr) continue;
    const std::vector<HealthGate::Hold> holds = leader.health.HoldsOn(*table, lane.task_type);
    for (const HealthGate::Hold& hold : holds) held[hold.target] += std::ssize(waiting);
    const Streams::Topics& topics = leader.streams.TopicsOf(lane.table_root);
    if (!holds.empty() || topics.empty()) continue;
    for (const SubtaskId id : waiting) {
      const Subtask& subtask = *leader.queue.Find(id);
      if (leader.streams.HoldOn(subtask) == nullptr) continue;
      const auto topic = topics.find(subtask.spec.reads.front().topic);
      if (topic != topics.end()) ++held[{Category::kBroker, topic->second.source.cluster.address}];
    }
  }
  return held;
}

}  // namespace

Json TargetsJson(const Leader& leader) {
  std::map<health::Target, int64_t> held = HeldByTarget(leader);
  Json targets = Json::array();
  for (const auto& [target, status] : leader.health.monitor().statuses()) {
    if (status.state == health::State::kUnprobed) continue;
    const bool healthy = status.state == health::State::kHealthy;
    targets.push_back({{"address", target.address},
                       {"category", CategoryName(target.category)},
                       {"status", healthy ? "HEALTHY" : "UNHEALTHY"},
                       {"since", FormatIso(status.since)},
                       {"reason", healthy ? Json() : Json(status.reason)},
                       {"heldSubtasks", held[target]},
                       {"pausedPartitions", leader.streams.PausedPartitions(target)}});
  }
  return targets;
}

void AddHealthRoutes(const Api& api) {
  // It does not wait for the metastore, which may be what is down.
  api.router.Add({"GET", "/health/targets", "List what work depends on, and its health", {}},
                 [&gate = api.gate](const http::Request&) -> Result<http::Response> {
                   Json targets;
                   TAMP_TRY(gate.Peek([&](const Leader& leader) { targets = TargetsJson(leader); }));
                   return http::JsonResponse(targets);
                 });
}

void AddHealthGauges(const Leader& leader, std::vector<GaugeReading>& gauges) {
  std::map<health::Target, int64_t> held = HeldByTarget(leader);
  std::map<Category, double> unhealthy{
      {Category::kBroker, 0}, {Category::kMetadataService, 0}, {Category::kDeepStore, 0}};
  for (const auto& [target, status] : leader.health.monitor().statuses()) {
    if (status.state == health::State::kUnhealthy) ++unhealthy[target.category];
    const Labels labels{{"category", std::string(CategoryName(target.category))}, {"address", target.address}};
    gauges.push_back({kHeld, labels, static_cast<double>(held[target])});
    if (target.category != Category::kBroker) continue;
    gauges.push_back({kPaused, labels, static_cast<double>(leader.streams.PausedPartitions(target))});
  }
  for (const auto& [category, count] : unhealthy) {
    gauges.push_back({kUnhealthy, {{"category", std::string(CategoryName(category))}}, count});
  }
}

}  // namespace tamp::controller
