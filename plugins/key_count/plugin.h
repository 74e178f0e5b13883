#pragma once

#include <memory>

#include "common/plugin/plugin.h"

namespace tamp::key_count {

inline constexpr const char* kTaskType = "KeyCountTask";

// Counts a table's keys from its segments alone: by itself where a count is not known, and otherwise as an audit.
std::shared_ptr<const TaskPlugin> MakePlugin();

}  // namespace tamp::key_count
