#pragma once

#include <chrono>

#include "common/keys/index_store.h"
#include "common/metrics/metrics.h"
#include "common/plugin/executor.h"

namespace tamp::minion {

void CountAttempt(Metrics& metrics, const WorkOrder& order, const Result<Proposal>& result,
                  std::chrono::duration<double> took);
void CountForPlugin(Metrics& metrics, const WorkOrder& order, const Metric& counter, int64_t amount);
void CountCatchUp(Metrics& metrics, const WorkOrder& order, const keys::CatchUpCost& cost);

}  // namespace tamp::minion
