#pragma once

#include <memory>

#include "common/plugin/plugin.h"

// Reads a table's topics. A subtask turns a range of one partition's offsets into one segment, which commits together
// with the new position, so each record arrives exactly once.
namespace tamp::stream_ingest {

inline constexpr const char* kTaskType = "StreamIngestTask";

std::shared_ptr<const TaskPlugin> MakePlugin();

}  // namespace tamp::stream_ingest
