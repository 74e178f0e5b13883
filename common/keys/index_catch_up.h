#pragma once

#include <cstdint>
#include <set>

#include "common/keys/index_format.h"
#include "common/keys/index_store.h"

namespace tamp::keys {

// Brings these partitions of the index up to the order, from its segments, and gives their markers. A partition reads
// only the valid rows that came after its marker, or is cleared and reads them all if that marker is of no use.
Result<Markers> CatchUp(const HeldIndex& index, const WorkOrder& order, const ExecutionContext& context,
                        const Rules& rules, const std::set<int32_t>& partitions);

}  // namespace tamp::keys
