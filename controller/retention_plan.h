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

struct RetentionLoss {
  int64_t segments = 0;
  int64_t rows = 0;
  int64_t table_rows = 0;
  bool certain = true;  // False if some of the rows are of unknown age.

  bool large() const { return rows * 10 > table_rows; }
};
// What the next configs would expire at once that today's keep. Segments from before the table had a time column
// count too where that is now given a retention: their next merge may show them to be long past it.
RetentionLoss LossUnder(const TableState& table, const ClusterConfig& cluster, const TableConfig& next,
                        const ClusterConfig& next_cluster, Instant now);

}  // namespace tamp::controller
