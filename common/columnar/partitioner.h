#pragma once

#include <cstdint>
#include <vector>

#include "common/columnar/bad_values.h"
#include "common/columnar/batch.h"
#include "common/model/table_definition.h"

namespace tamp {

// The partition of each row of a conformed batch: 0 in a table with no partition columns. Several columns combine
// like the digits of one number, the first column being the most significant.
Result<std::vector<int32_t>> PartitionRows(const arrow::RecordBatch& batch, const TableDefinition& table);

// The partition of each value of one conformed column. A value that the function cannot place gets -1.
Result<std::vector<int32_t>> PartitionValues(const arrow::Array& column, const FieldSpec& field,
                                             const PartitionFunction& function, BadValues& bad);

}  // namespace tamp
