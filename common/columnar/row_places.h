#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace tamp {

// Says for a message where a row of one batch came from, as "line 7" does.
using RowPlaces = std::function<std::string(int64_t row)>;

}  // namespace tamp
