#pragma once

#include "cli/init/column_facts.h"
#include "common/columnar/batch.h"

namespace tamp::init {

// What a file's own schema says of a column, even if it has no rows.
void AddDeclaredType(const arrow::DataType& type, ColumnFacts& facts);
// Some rows of a column of any Arrow type.
Status AddColumn(const ArrayPtr& column, ColumnFacts& facts);

}  // namespace tamp::init
