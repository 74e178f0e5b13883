#pragma once

#include <string>
#include <string_view>

#include "common/model/publication.h"

namespace tamp::delta {

// Adds the vector that hides these positions to `file`, which is that of `version` and may be empty so far.
DeletionVector AppendVector(const RowIds& positions, int64_t version, std::string& file);

// A UUID as a descriptor's `pathOrInlineDv` holds it.
std::string UuidAsZ85(std::string_view uuid);

}  // namespace tamp::delta
