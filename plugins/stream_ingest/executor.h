#pragma once

#include "common/plugin/executor.h"

namespace tamp::stream_ingest {

// Reads the order's one range of offsets, or as much of it as it can. An outage or a halt is not an error.
Result<Proposal> Ingest(const WorkOrder& order, const ExecutionContext& context);

}  // namespace tamp::stream_ingest
