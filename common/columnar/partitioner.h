#pragma once

#include <cstdint>
#include <vector>

#include "common/columnar/batch.h"
#include "common/model/table_definition.h"

namespace tamp {

// The partition of each row of a conformed batch, for a table that has partition columns. Several columns combine
// like the digits of one number, the first column being the most significant.
Result<std::vector<int32_t>> PartitionRows(const arrow::RecordBatch& batch, const TableDefinition& table);

}  // namespace tamp
