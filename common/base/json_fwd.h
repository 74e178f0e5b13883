#pragma once

#include <nlohmann/json_fwd.hpp>

namespace tamp {

// Headers include this, and only source files include json.h: the full library is slow to compile.
using Json = nlohmann::json;

}  // namespace tamp
