#pragma once

#include <memory>

#include "common/plugin/plugin.h"

namespace tamp::minor_compaction {

inline constexpr const char* kTaskType = "MinorCompactionTask";

// Merges small neighbouring segments as they arrive, and changes no visible row. A stream table has it by default.
std::shared_ptr<const TaskPlugin> MakePlugin();

}  // namespace tamp::minor_compaction
