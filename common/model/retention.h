#pragma once

#include <optional>

#include "common/base/time.h"
#include "common/model/cluster_config.h"
#include "common/model/segment.h"
#include "common/model/table_config.h"

namespace tamp {

struct RetentionPolicy {
  Millis retention;
  bool creation_time_fallback = false;  // For segments whose end time is invalid.
};

// Absent for a table that keeps everything.
std::optional<RetentionPolicy> RetentionPolicyOf(const TableConfig& table, const ClusterConfig& cluster);

// What a segment's age is measured from. Absent if it has no usable time, and so never expires.
std::optional<Instant> AgeBasis(const Segment& segment, const RetentionPolicy& policy);

// The one decision on expiry, for the retention manager and for every generator. Equality keeps the segment.
bool IsPastRetention(const Segment& segment, const RetentionPolicy& policy, Instant now);

}  // namespace tamp
