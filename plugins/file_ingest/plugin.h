#pragma once

#include <memory>

#include "common/plugin/plugin.h"

// Turns an uploaded file into one segment, or into one for each partition that its rows fall in.
// In an upsert or dedup table the rows pass through the key index on their way. It also loads the rows of removed
// segments again.
namespace tamp::file_ingest {

inline constexpr const char* kTaskType = "FileIngestTask";

std::shared_ptr<const TaskPlugin> MakePlugin();

}  // namespace tamp::file_ingest
