#pragma once

#include <string_view>

#include "common/base/status.h"

namespace tamp {

// Refuses a path that is empty, absolute, or could lead out of a store.
Status CheckStorePath(std::string_view path);

}  // namespace tamp
