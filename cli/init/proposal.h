#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/init/column_choice.h"

namespace tamp::init {

struct Wishes {
  std::string name;
  std::optional<std::string> time_column;
  bool conventions = true;  // See ColumnHints.
};

// A table that keeps every row and every value: it has no retention, no key, no default value and no rollup.
struct Proposal {
  std::string name;
  std::vector<ChosenColumn> columns;
  std::optional<std::string> time_column;
  std::string bucket;  // The period that a merge joins.
  std::vector<std::string> assumptions;
};

Result<Proposal> Propose(const Survey& survey, const Wishes& wishes);

// JSON, laid out for a person to edit.
std::string SchemaText(const Proposal& proposal);
std::string TableConfigText(const Proposal& proposal);

}  // namespace tamp::init
