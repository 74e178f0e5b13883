#include "common/base/json.h"
#include "controller/leader.h"
#include "controller/rest/api.h"

namespace tamp::controller {
namespace {

constexpr Metric kKeyCount{"tamp_unique_key_count", "Live keys in one version of the table; -1 where not tracked."};
constexpr Metric kDrift{"tamp_key_count_drift", "How far the latest recount found the stored key count to be off."};
constexpr Metric kSplitKeys{"tamp_keys_in_several_partitions",
                            "Keys that the latest recount found in more than one partition."};

// Of the newest replacement in this state, if there is one.
std::optional<int64_t> CountOfOtherSet(const TableState& table, ReplacementState state) {
  const Replacement* newest = nullptr;
  for (const auto& [id, replacement] : table.replacements) {
    if (replacement.state == state && (newest == nullptr || replacement.version > newest->version))
      newest = &replacement;
  }
  if (newest == nullptr) return std::nullopt;
  return newest->whole_table ? SetView{newest->segments, newest->keys}.KeyCount(*table.definition) : kUntracked;
}

// Every partition that holds rows or has held them, and partition 0 of a table with no partition config.
Json PartitionCounts(const TableState& table) {
  Json counts = Json::object();
  if (!table.definition->keyed()) return counts;
  const bool tracked = CurrentSet(table).KeyCount(*table.definition) != kUntracked;
  const auto add = [&](int32_t partition) {
    const int64_t count = table.segments.empty() ? 0 : table.keys.Of(partition).count;
    counts[std::to_string(partition)] = tracked ? count : kUntracked;
  };
  const std::string scheme = table.config().PartitionScheme();
  if (scheme.empty()) add(0);
  for (const auto& [partition, keys] : table.keys.partitions) add(partition);
  for (const auto& [name, segment] : table.segments) {
    if (!tracked && segment.partition && segment.partition_scheme == scheme) add(*segment.partition);
  }
  return counts;
}

Result<Json> GetKeyCount(Leader& leader, const http::Request& request) {
  TAMP_ASSIGN(const TableState* table, leader.tables.ResolveOne(request.params.at("name")));
  Json reply{{"keyCount", CurrentSet(*table).KeyCount(*table->definition)},
             {"version", table->version},
             {"partitions", PartitionCounts(*table)},
             {"audit", nullptr},
             {"future", nullptr},
             {"backup", nullptr}};
  if (const auto count = CountOfOtherSet(*table, ReplacementState::kInProgress)) reply["future"] = *count;
  if (const auto count = CountOfOtherSet(*table, ReplacementState::kCompleted)) reply["backup"] = *count;
  if (const std::optional<KeyAudit>& audit = table->keys.audit) {
    reply["audit"] = {{"version", audit->version},
                      {"timeMs", EpochMs(audit->time)},
                      {"drift", audit->drift},
                      {"keysInSeveralPartitions", audit->split_keys}};
  }
  return reply;
}

}  // namespace

void AddKeyRoutes(const Api& api) {
  api.Add({"GET", "/tables/{name}/keyCount", "Get a table's stored key counts", {param::kName}}, GetKeyCount);
}

void AddKeyGauges(const TableState& table, const char* replica_type, std::vector<GaugeReading>& gauges) {
  const auto add = [&](const char* role, std::optional<int64_t> count) {
    if (!count) return;
    const Labels labels{{"table", table.name()}, {"version_role", role}, {"replica_type", replica_type}};
    gauges.push_back({kKeyCount, labels, static_cast<double>(*count)});
  };
  add("current", CurrentSet(table).KeyCount(*table.definition));
  add("future", CountOfOtherSet(table, ReplacementState::kInProgress));
  add("backup", CountOfOtherSet(table, ReplacementState::kCompleted));
}

void AddAuditGauges(const TableState& table, std::vector<GaugeReading>& gauges) {
  if (!table.keys.audit) return;
  const Labels labels{{"table", table.name()}};
  gauges.push_back({kDrift, labels, static_cast<double>(table.keys.audit->drift)});
  gauges.push_back({kSplitKeys, labels, static_cast<double>(table.keys.audit->split_keys)});
}

}  // namespace tamp::controller
