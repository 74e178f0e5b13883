#pragma once

#include <memory>
#include <optional>
#include <string>

#include "common/base/status.h"
#include "common/model/schema.h"
#include "common/model/table_config.h"

namespace tamp {

// A table's config with the schema that it was checked against. Immutable, and shared between versions.
struct TableDefinition {
  Schema schema;
  TableConfig config;
  // The config's pipeline with the schema's own transforms, in the order in which they run. Null if there is neither.
  std::shared_ptr<const PipelineConfig> pipeline;

  // Null for a table with no time column.
  const FieldSpec* time_field() const;
  // What stands in for a missing value: the column's `defaultNullValue` where null handling is off, or else null.
  std::optional<std::string> FillValue(const FieldSpec& field) const;

  bool keyed() const { return !schema.primary_key.empty(); }
  bool IsKey(std::string_view column) const;
  // Equal for definitions under which stored rows have the same keys, in the same partitions. Empty with no key.
  std::string KeyScheme() const;
};
using DefinitionPtr = std::shared_ptr<const TableDefinition>;

// Checks that the columns which the config names exist and are of a fitting kind.
Result<DefinitionPtr> DefineTable(Schema schema, TableConfig config);

}  // namespace tamp
