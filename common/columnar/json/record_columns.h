#pragma once

#include <cstdint>
#include <string_view>

#include "common/base/status.h"
#include "common/model/schema.h"

// The columns that are filled from a record itself, and never from its value.
namespace tamp::json {

inline constexpr std::string_view kHeaderPrefix = "__header$";

enum class Origin : uint8_t { kValue, kKey, kHeader, kOffset, kPartition, kTimestamp };

Origin OriginOf(std::string_view column);

// Refuses such a column if its type cannot hold what it would get.
Status CheckRecordColumns(const Schema& schema);

}  // namespace tamp::json
