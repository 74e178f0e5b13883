#include "common/model/retention.h"

#include "common/model/time_format.h"

namespace tamp {

std::optional<RetentionPolicy> RetentionPolicyOf(const TableConfig& table, const ClusterConfig& cluster) {
  if (!table.retention || (table.refresh && table.type == TableType::kOffline)) return std::nullopt;
  const bool fallback = EqualsIgnoreCase(Lookup(cluster, kCreationTimeFallbackKey).value_or(""), "true");
  return RetentionPolicy{*table.retention, fallback};
}

std::optional<Instant> AgeBasis(const Segment& segment, const RetentionPolicy& policy) {
  if (segment.time && IsValidTime(segment.time->end)) return segment.time->end;
  if (policy.creation_time_fallback && IsValidTime(segment.created)) return segment.created;
  return std::nullopt;
}

bool IsPastRetention(const Segment& segment, const RetentionPolicy& policy, Instant now) {
  const std::optional<Instant> basis = AgeBasis(segment, policy);
  return basis && now - *basis > policy.retention;
}

}  // namespace tamp
