#include "controller/retention_plan.h"

#include "common/model/retention.h"

namespace tamp::controller {

Expiry PlanExpiry(const TableState& table, const std::set<std::string_view>& in_use, const ClusterConfig& cluster,
                  Instant now) {
  Expiry expiry;
  const std::optional<RetentionPolicy> policy = RetentionPolicyOf(table.config(), cluster);
  if (!policy || table.hold.held) return expiry;
  std::set<std::string_view> being_replaced;
  for (const auto& [id, replacement] : table.replacements) {
    if (replacement.state == ReplacementState::kInProgress)
      being_replaced.insert(replacement.from.begin(), replacement.from.end());
  }
  for (const auto& [name, segment] : table.segments) {
    if (!IsPastRetention(segment, *policy, now) || being_replaced.contains(name)) continue;
    if (in_use.contains(name)) {
      expiry.deferred = true;
    } else {
      expiry.segments.push_back(name);
    }
  }
  return expiry;
}

RetentionLoss LossUnder(const TableState& table, const ClusterConfig& cluster, const TableConfig& next,
                        const ClusterConfig& next_cluster, Instant now) {
  const std::optional<RetentionPolicy> before = RetentionPolicyOf(table.config(), cluster);
  const std::optional<RetentionPolicy> after = RetentionPolicyOf(next, next_cluster);
  RetentionLoss loss;
  if (!after) return loss;
  const bool stricter = !before || after->retention < before->retention || !table.config().time_column;
  for (const auto& [name, segment] : table.segments) {
    const int64_t rows = StandingOf(segment, table.keys).live;
    loss.table_rows += rows;
    if (before && IsPastRetention(segment, *before, now)) continue;
    const bool at_risk = !segment.time && next.time_column && stricter;
    if (!at_risk && !IsPastRetention(segment, *after, now)) continue;
    loss.certain &= !at_risk;
    ++loss.segments;
    loss.rows += rows;
  }
  return loss;
}

}  // namespace tamp::controller
