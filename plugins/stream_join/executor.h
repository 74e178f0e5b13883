#pragma once

#include "common/plugin/executor.h"

namespace tamp::stream_join {

// Joins a range of one partition of both topics. The changelog has every change by the time that it proposes.
Result<Proposal> JoinPartition(const WorkOrder& order, const ExecutionContext& context);

}  // namespace tamp::stream_join
