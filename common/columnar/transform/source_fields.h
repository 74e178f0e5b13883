#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/model/table_definition.h"

namespace tamp::transform {

// Which fields of a file or a record a table's pipeline needs, and how they nest.
struct SourceFields {
  struct Field {
    bool unnested = false;
    std::vector<size_t> parents;  // The fields whose objects may hold it.
    bool is_parent = false;
  };

  // The table has a pipeline.
  explicit SourceFields(const TableDefinition& table);

  // What readers are opened with: the schema's columns at their places, and then the others, most of them as STRING.
  DefinitionPtr reading;
  std::vector<Field> fields;  // One for each column of `reading`.
  std::map<std::string, size_t, std::less<>> by_name;
  std::vector<size_t> unnested;  // A list comes before those inside its elements.

  // The first columns of `reading` are those that the schema and the expressions name. For each of them, the fields
  // that fill it: those that `prefixesToRename` gives its name, and last its own.
  std::vector<std::vector<size_t>> sources;
  // The column that each name in an expression stands for.
  std::map<std::string, size_t, std::less<>> operands;
};

}  // namespace tamp::transform
