#pragma once

#include <nlohmann/json.hpp>

#include <optional>
#include <string>
#include <string_view>

#include "common/base/json_fwd.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace tamp {

inline constexpr int kMaxJsonDepth = 64;

// Accepts a byte-order mark. An error gives the line and column.
Result<Json> ParseJson(std::string_view text);
Result<Json> ParseJsonObject(std::string_view text);

// Never throws: bytes that are not UTF-8 become U+FFFD.
std::string DumpJson(const Json& value, int indent = -1);

// A string as it is, and a number or boolean as JSON writes it. Nothing for null, arrays and objects.
std::optional<std::string> ScalarText(const Json& value);

// An object of scalars, each turned into text. Null values are left out.
Result<StringMap> ToStringMap(const Json& object);

}  // namespace tamp
