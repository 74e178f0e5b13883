#pragma once

#include <memory>

#include "common/plugin/plugin.h"

namespace tamp::file_ingest {

// SegmentGenerationAndPushTask: loads the files of folders, each once.
std::shared_ptr<const TaskPlugin> MakeImportPlugin();

}  // namespace tamp::file_ingest
