#pragma once

#include <cstdint>
#include <vector>

#include "common/columnar/transform/source_fields.h"
#include "common/columnar/transform/value.h"

namespace tamp::transform {

// Rows on their way through the pipeline.
struct Rows {
  std::vector<Value> columns;   // Not yet conformed. One that the file lacks has no array.
  std::vector<int32_t> origin;  // For each row, the one that it was as it was read.
  Faults unreadable;            // By that row.
};

// Applies `complexTypeConfig`. It takes a column for each of `fields.fields`, and gives one for each of
// `fields.sources`.
Result<Rows> Flatten(const Rows& rows, const SourceFields& fields, const TableDefinition& table, Budget& budget);

// Whether a file with these columns has a field that may fill the column `index`.
bool MayFill(size_t index, const SourceFields& fields, const std::vector<bool>& present);

}  // namespace tamp::transform
