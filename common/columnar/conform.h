#pragma once

#include <cstdint>

#include "common/columnar/batch.h"
#include "common/model/table_definition.h"

namespace tamp {

// A conformed column of `rows` missing values: the table's fill value for the field, or nulls.
Result<ArrayPtr> MissingColumn(const TableDefinition& table, const FieldSpec& field, int64_t rows);

// Converts a column that was stored under an older schema to the field's type today. An array that already conforms
// comes back as it is. A value that does not fit is an Invalid error that names the column and the value.
Result<ArrayPtr> ConvertStoredColumn(const ArrayPtr& column, const FieldSpec& field);

}  // namespace tamp
