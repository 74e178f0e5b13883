#pragma once

#include <memory>
#include <vector>

#include "common/deepstore/deep_store.h"
#include "common/delta/statistics.h"
#include "common/model/table_definition.h"

namespace tamp::delta {

// What the footer of a segment, written under `table`, says of the table's first 32 single-value columns, and of its
// time, key, sorted and partition columns. It blocks.
Result<std::vector<ColumnStatistics>> ReadFooterStatistics(std::shared_ptr<FileReader> file,
                                                           const TableDefinition& table);

}  // namespace tamp::delta
