#pragma once

#include <memory>

#include "common/plugin/plugin.h"

namespace tamp::upsert_compaction {

// UpsertCompactionTask, which rewrites one segment without its invalid rows.
std::shared_ptr<const TaskPlugin> MakeCompactionPlugin();
// UpsertCompactMergeTask, which writes the valid rows of several neighbouring segments as one.
std::shared_ptr<const TaskPlugin> MakeMergePlugin();

}  // namespace tamp::upsert_compaction
