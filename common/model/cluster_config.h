#pragma once

#include <string_view>

#include "common/base/text.h"

namespace tamp {

// The flat settings under /cluster/configs, as they stood at one moment.
using ClusterConfig = StringMap;

inline constexpr std::string_view kCreationTimeFallbackKey = "controller.retentionManager.enableCreationTimeFallback";

}  // namespace tamp
