#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/model/config_object.h"
#include "common/model/expression.h"
#include "common/model/schema.h"
#include "common/model/table_config.h"

namespace tamp {

// Fills a column where it is missing or null.
struct Transform {
  std::string column;
  Expression expression;
};

struct ComplexTypeConfig {
  std::string delimiter;
  std::vector<std::string> fields_to_unnest;
  bool all_lists_to_json = false;
  StringMap prefixes_to_rename;
};

// What happens to new rows before they get their types, in this order.
struct PipelineConfig {
  std::optional<ComplexTypeConfig> complex_types;
  std::vector<Transform> transforms;  // In a table's definition, each follows those whose columns it reads.
  std::optional<Expression> filter;   // A row is left out where it is true.

  bool unnests() const { return complex_types && !complex_types->fields_to_unnest.empty(); }
  // The settings that it came from, for messages.
  std::string Keys() const;
};
using PipelinePtr = std::shared_ptr<const PipelineConfig>;

// Null if `ingestionConfig` has none.
Result<PipelinePtr> ReadPipeline(const ConfigObject& ingestion);

// The config's pipeline and the schema's transforms as one, checked against the schema. Null if there is neither.
Result<PipelinePtr> DefinePipeline(const Schema& schema, const TableConfig& config);

}  // namespace tamp
