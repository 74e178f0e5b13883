#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "common/columnar/batch.h"

namespace tamp::distinct_values {

// Passes on the values of a conformed column as JSON, with how often each occurs. A value may come more than once.
// Nulls are left out, and a multi-value column gives its elements.
Status CountValues(const ArrayPtr& column, const std::function<void(const std::string& json, int64_t count)>& take);

}  // namespace tamp::distinct_values
