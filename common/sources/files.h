#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "common/plugin/source_work.h"

// Users' files, opened for reading alone.
namespace tamp::sources {

// Follows no link, so one that was put in since the path was admitted cannot lead elsewhere.
Result<std::shared_ptr<SourceFile>> OpenWithoutLinks(const std::filesystem::path& path);

// A small object is fetched whole, at once.
Result<std::shared_ptr<SourceFile>> OpenObject(std::shared_ptr<DeepStore> bucket, std::string key);

}  // namespace tamp::sources
