#pragma once

#include <string>

#include "common/plugin/plugin.h"

namespace tamp::cli {

// Adds the task types of each *.so in the folder, in order of name, and stops at the first file that it refuses.
// A library is never unloaded: what its code has made may be anywhere in the process.
Status LoadPlugins(const std::string& folder, PluginSet& plugins);

}  // namespace tamp::cli
