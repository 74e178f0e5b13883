#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/status.h"

namespace tamp::cli {

// The value of a constant that a shared library exports, if it has one of that name and size. It is read from the
// file, so none of the library's code runs, and nothing that the library needs has to exist.
Result<std::optional<uint32_t>> ReadExportedNumber(const std::string& path, std::string_view symbol);

}  // namespace tamp::cli
