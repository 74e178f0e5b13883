#pragma once

#include <string>
#include <string_view>

#include "common/base/status.h"
#include "common/base/text.h"

namespace tamp::cli {

// A whole settings file, schema or table config. It may be a pipe. An error names the path.
Result<std::string> ReadSmallFile(const std::string& path);

// The text of a --config file: `key = value` lines, or a flat JSON object.
Result<StringMap> ParseSettings(std::string_view text);

}  // namespace tamp::cli
