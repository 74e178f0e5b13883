#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/model/schema.h"

namespace tamp {

// With a space for each tab, line break, no-break space and the like.
std::string WithPlainSpaces(std::string_view text);

// The same for names that differ only in case, spaces, underscores and dashes.
std::string LooseName(std::string_view name);

struct ColumnMatch {
  std::vector<std::optional<size_t>> positions;  // For each schema field, its place among the file's columns.
  std::vector<std::string> warnings;
};

// An exact name wins over a loose one. It is an error if two columns fit one field equally well, or if none fits any.
Result<ColumnMatch> MatchColumns(const std::vector<std::string>& file_columns, const Schema& schema);

}  // namespace tamp
