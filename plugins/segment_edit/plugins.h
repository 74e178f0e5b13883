#pragma once

#include <memory>

#include "common/plugin/plugin.h"

// Task types that go through one segment at a time, and rewrite it only if they have to.
namespace tamp::segment_edit {

inline constexpr const char* kPurgeType = "PurgeTask";
inline constexpr const char* kRefreshType = "RefreshSegmentTask";

// Removes the rows for which `purgeFilter` is true.
std::shared_ptr<const TaskPlugin> MakePurgePlugin();
// Brings stored rows up to the table's schema, transforms and filter.
std::shared_ptr<const TaskPlugin> MakeRefreshPlugin();

}  // namespace tamp::segment_edit
