#pragma once

#include "common/plugin/plugin.h"

namespace tamp::cli {

// The task types of this program.
PluginSet BuiltInPlugins();

// For a program that links in a task type of its own. Call it before any server starts.
void AddPlugin(std::shared_ptr<const TaskPlugin> plugin);

}  // namespace tamp::cli
