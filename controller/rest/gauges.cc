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
constexpr Metric kPublished{"tamp_table_published_version", "The latest version that Delta readers can see."};
constexpr Metric kLagCommits{"tamp_publish_lag_commits", "Commits that Delta readers cannot see yet."};
constexpr Metric kLagSeconds{"tamp_publish_lag_seconds", "The age of the oldest such commit."};

void AddTableGauges(const TableState& table, std::vector<GaugeReading>& gauges) {
  const TableSize size = SizeOf(table);
  double retained = 0;
  for (const auto& [name, retired] : table.retired) retained += static_cast<double>(retired.segment.bytes);
  const Labels labels{{"table", table.name()}};
  gauges.push_back({kVersion, labels, static_cast<double>(table.version)});
  gauges.push_back({kSegments, labels, static_cast<double>(table.segments.size())});
  gauges.push_back({kRows, labels, static_cast<double>(size.rows)});
  gauges.push_back({kLiveRows, labels, static_cast<double>(size.live_rows)});
  gauges.push_back({kBytes, labels, static_cast<double>(size.bytes)});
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

}  // namespace

TableSize SizeOf(const TableState& table) {
  TableSize size;
  for (const auto& [name, segment] : table.segments) {
    size.rows += segment.rows;
    size.live_rows += StandingOf(segment, table.keys).live;
    size.bytes += segment.bytes;
  }
  return size;
}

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
  }
  AddTaskGauges(leader, gauges);
  AddHealthGauges(leader, gauges);
  return gauges;
}

}  // namespace tamp::controller
