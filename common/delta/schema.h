#pragma once

#include <string>
#include <vector>

#include "common/model/table_definition.h"

namespace tamp::delta {

// So many single-value columns have statistics, whatever their use.
inline constexpr int kLeadingColumns = 32;

// Of one value, such as `long` or `decimal(38,18)`.
std::string ValueType(const FieldSpec& field);

// What `metaData.schemaString` holds.
std::string SchemaString(const Schema& schema);

// Whether `after` has each column of `before`, with the same Delta type.
bool KeepsColumns(const Schema& before, const Schema& after);

// How Delta readers will see the files that were written under `before` otherwise than Tamp does, column by column.
std::vector<std::string> SchemaChangeWarnings(const TableDefinition& before, const TableDefinition& after);

}  // namespace tamp::delta
