#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/model/pipeline_config.h"
#include "common/model/segment.h"
#include "common/model/table_definition.h"

namespace tamp::segment_edit {

// As much of a table's rules for new rows as can be applied to stored ones. Expressions read only the schema's columns.
struct Recipe {
  std::vector<Transform> transforms;   // In the order in which they run.
  std::vector<std::string> defaulted;  // Columns whose nulls get the fill value.
  std::optional<Expression> filter;
  std::vector<std::string> doubts;
  std::string description;  // Equal for tables whose refreshed rows are.
};

Recipe RecipeFor(const TableDefinition& table, bool applies_filter);

// The part of it that holds for this segment, whose metrics a merge may have combined and whose times it may have
// rounded. Its doubts say what was left out.
Recipe RecipeForSegment(Recipe recipe, const TableDefinition& table, const Segment& segment);

}  // namespace tamp::segment_edit
