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
  struct Backlog {
    double waiting = 0;
    double running = 0;
    std::chrono::duration<double> longest_wait{0};
  };
  std::map<std::string, Backlog> by_type;
  for (const std::string& type : leader.scheduler.TypesOf(table)) by_type.try_emplace(type);
  for (const Subtask* subtask : leader.queue.Unfinished(table.root)) {
    Backlog& backlog = by_type[subtask->task.type];
    if (subtask->state == SubtaskState::kRunning) {
      ++backlog.running;
    } else {
      ++backlog.waiting;
      backlog.longest_wait =
          std::max<std::chrono::duration<double>>(backlog.longest_wait, leader.term.Now() - subtask->task.created);
    }
  }
  for (const auto& [type, backlog] : by_type) {
    Labels labels{{"table", table.name()}, {"task_type", type}};
    gauges.push_back({kOldestWait, labels, backlog.longest_wait.count()});
    labels["state"] = "waiting";
    gauges.push_back({kSubtasks, labels, backlog.waiting});
    labels["state"] = "running";
    gauges.push_back({kSubtasks, labels, backlog.running});
  }
}

}  // namespace

std::vector<GaugeReading> ReadGauges(const Leader& leader) {
  double slots = 0;
  for (const auto& [session, minion] : leader.dispatcher.minions()) slots += minion.slots;
  std::vector<GaugeReading> gauges{{kEpoch, {}, static_cast<double>(leader.journal.epoch())},
                                   {kMinions, {}, static_cast<double>(leader.dispatcher.minions().size())},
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
