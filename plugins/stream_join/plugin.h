#pragma once

#include <memory>

#include "common/plugin/plugin.h"

namespace tamp::stream_join {

inline constexpr const char* kTaskType = "StreamJoinTask";

// Feeds a table from a windowed join of two topics by record key.
std::shared_ptr<const TaskPlugin> MakePlugin();

}  // namespace tamp::stream_join
