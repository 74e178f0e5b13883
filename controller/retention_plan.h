#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/model/cluster_config.h"
#include "common/model/table_state.h"

// The retention manager's decisions, apart from its writes.
namespace tamp::controller {

struct Expiry {
  std::vector<std::string> segments;
  bool deferred = false;  // Others are past retention, but a running subtask is reading them.
};
Expiry PlanExpiry(const TableState& table, const std::set<std::string_view>& in_use, const ClusterConfig& cluster,
                  Instant now);

// The removed segments whose files have been kept long enough. The table's periods count as they are today, so
// lengthening one after a mistake saves the files.
std::vector<std::string> DueForDeletion(const TableState& table, Instant now);

struct RetentionLoss {
  int64_t segments = 0;
  int64_t rows = 0;
  int64_t table_rows = 0;
};
// What `next` would expire at once that the table's own config keeps.
RetentionLoss LossUnder(const TableState& table, const TableConfig& next, const ClusterConfig& cluster, Instant now);

}  // namespace tamp::controller
