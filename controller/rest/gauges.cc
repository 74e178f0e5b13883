#include <set>

#include "controller/leader.h"
#include "controller/rest/api.h"

namespace tamp::controller {
namespace {

constexpr Metric kEpoch{"tamp_leader_epoch", "How many times the lead has been taken."};
constexpr Metric kMinions{"tamp_minions", "Live minions."};
constexpr Metric kSlots{"tamp_slots", "Slots of the live minions."};
constexpr Metric kVersion{"tamp_table_version", "The table's latest commit."};
constexpr Metric kSegments{"tamp_table_segments", "Segments in the table."};
constexpr Metric kRows{"tamp_table_rows", "Rows in the table's segments."};
constexpr Metric kLiveRows{"tamp_table_live_rows", "Rows that readers see: neither superseded nor deleted."};
constexpr Metric kBytes{"tamp_table_bytes", "Bytes in the table's segments."};
constexpr Metric kRetained{"tamp_table_removed_bytes", "Bytes of removed segments whose files are still kept."};
constexpr Metric kTableOnHold{"tamp_table_on_hold", "1 while nothing of the table expires or is deleted."};
constexpr Metric kSubtasks{"tamp_subtasks", "Unfinished subtasks."};
constexpr Metric kParked{"tamp_subtasks_parked", "Subtasks that failed for good, and wait for an operator."};
constexpr Metric kTasksPaused{"tamp_table_tasks_paused", "1 while an operator has paused the table's tasks."};
constexpr Metric kQuarantined{"tamp_table_quarantined", "1 while the table's tasks are held for crashing minions."};
constexpr Metric kOldestWait{"tamp_subtask_max_wait_seconds", "The age of the oldest waiting subtask."};
constexpr Metric kPublished{"tamp_table_published_version", "The latest version that Delta readers can see."};
constexpr Metric kLagCommits{"tamp_publish_lag_commits", "Commits that Delta readers cannot see yet."};
constexpr Metric kLagSeconds{"tamp_publish_lag_seconds", "The age of the oldest such commit."};

void AddTableGauges(const TableState& table, std::vector<GaugeReading>& gauges) {
  double rows = 0;
  double live_rows = 0;
  double bytes = 0;
  double retained = 0;
  for (const auto& [name, segment] : table.segments) {
    rows += static_cast<double>(segment.rows);
    live_rows += static_cast<double>(StandingOf(segment, table.keys).live);
    bytes += static_cast<double>(segment.bytes);
  }
  for (const auto& [name, retired] : table.retired) retained += static_cast<double>(retired.segment.bytes);
  const Labels labels{{"table", table.name()}};
  gauges.push_back({kVersion, labels, static_cast<double>(table.version)});
  gauges.push_back({kSegments, labels, static_cast<double>(table.segments.size())});
  gauges.push_back({kRows, labels, rows});
  gauges.push_back({kLiveRows, labels, live_rows});
  gauges.push_back({kBytes, labels, bytes});
  gauges.push_back({kRetained, labels, retained});
  gauges.push_back({kTableOnHold, labels, table.hold.held ? 1.0 : 0.0});
}

void AddPublishGauges(const Leader& leader, const TableState& table, std::vector<GaugeReading>& gauges) {
  const Publisher::Progress progress = leader.tables.publisher().ProgressOf(table.root);
  const Instant now = leader.term.Now();
  const std::chrono::duration<double> lag = now - progress.waiting_since.value_or(now);
  const Labels labels{{"table", table.name()}};
  gauges.push_back({kPublished, labels, static_cast<double>(progress.version)});
  gauges.push_back({kLagCommits, labels, static_cast<double>(table.version - progress.version)});
  gauges.push_back({kLagSeconds, labels, lag.count()});
}

void AddBacklogGauges(const Leader& leader, const TableState& table, std::vector<GaugeReading>& gauges) {
  const TableWork& work = leader.queue.WorkOf(table.root);
  std::set<std::string> types;
  for (const std::string& type : leader.scheduler.TypesOf(table)) types.insert(type);
  for (const auto& [type, backlog] : work.by_type) types.insert(type);
  const TypeBacklog none;
  const Instant now = leader.term.Now();
  for (const std::string& type : types) {
    const auto found = work.by_type.find(type);
    const TypeBacklog& backlog = found == work.by_type.end() ? none : found->second;
    const std::chrono::duration<double> longest_wait =
        now - (backlog.waiting.empty() ? now : backlog.waiting.begin()->second->task.created);
    Labels labels{{"table", table.name()}, {"task_type", type}};
    gauges.push_back({kOldestWait, labels, longest_wait.count()});
    gauges.push_back({kParked, labels, static_cast<double>(backlog.parked)});
    labels["state"] = "waiting";
    gauges.push_back({kSubtasks, labels, static_cast<double>(backlog.waiting.size())});
    labels["state"] = "running";
    gauges.push_back({kSubtasks, labels, static_cast<double>(backlog.running)});
  }
  const TableControls& controls = leader.controls.OfTable(table.root);
  gauges.push_back({kTasksPaused, {{"table", table.name()}}, controls.paused ? 1.0 : 0.0});
  gauges.push_back({kQuarantined, {{"table", table.name()}}, controls.quarantined ? 1.0 : 0.0});
}

}  // namespace

std::vector<GaugeReading> ReadGauges(const Leader& leader) {
  double slots = 0;
  for (const auto& [session, minion] : leader.fleet.minions()) slots += minion.slots;
  std::vector<GaugeReading> gauges{{kEpoch, {}, static_cast<double>(leader.journal.epoch())},
                                   {kMinions, {}, static_cast<double>(leader.fleet.minions().size())},
                                   {kSlots, {}, slots}};
  for (const TableState* table : leader.tables.Named()) {
    AddTableGauges(*table, gauges);
    AddPublishGauges(leader, *table, gauges);
    AddKeyGauges(*table, "leader", gauges);
    AddAuditGauges(*table, gauges);
    AddStreamGauges(leader, *table, gauges);
    AddBacklogGauges(leader, *table, gauges);
  }
  AddHealthGauges(leader, gauges);
  return gauges;
}

}  // namespace tamp::controller
