#pragma once

#include "common/plugin/plugin.h"

namespace tamp::cli {

PluginSet BuiltInPlugins();

}  // namespace tamp::cli
