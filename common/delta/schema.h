#pragma once

#include <string>

#include "common/model/schema.h"

namespace tamp::delta {

// Of one value, such as `long` or `decimal(38,18)`.
std::string ValueType(const FieldSpec& field);

// What `metaData.schemaString` holds.
std::string SchemaString(const Schema& schema);

// Whether `after` has each column of `before`, with the same Delta type.
bool KeepsColumns(const Schema& before, const Schema& after);

}  // namespace tamp::delta
