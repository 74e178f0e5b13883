#pragma once

#include <memory>

#include "common/plugin/plugin.h"

namespace tamp::merge_rollup {

// RealtimeToOfflineSegmentsTask: merges a REALTIME table's rows into its OFFLINE twin, window by window.
std::shared_ptr<const TaskPlugin> MakeMovePlugin();

}  // namespace tamp::merge_rollup
