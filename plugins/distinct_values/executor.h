#pragma once

#include "common/plugin/executor.h"

namespace tamp::distinct_values {

// Proposes only once the broker has every value. Until then the table's state keeps the rows for another attempt.
Result<Proposal> Publish(const WorkOrder& order, const ExecutionContext& context);

}  // namespace tamp::distinct_values
