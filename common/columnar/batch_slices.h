#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "common/columnar/batch.h"
#include "common/model/table_definition.h"

namespace tamp {

// Rows grow as they are conformed: missing columns are filled in, and dictionaries may be spelled out. This cuts them
// into slices that each grow by a few MiB at most, and gives the row before which each slice ends.
// `columns` begins with one array for each field of the schema, null where the file lacks it.
std::vector<int64_t> SliceEnds(std::span<const ArrayPtr> columns, int64_t rows, const TableDefinition& table);

}  // namespace tamp
