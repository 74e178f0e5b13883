#pragma once

#include <optional>
#include <string_view>

#include "cli/init/column_facts.h"
#include "common/columnar/csv/options.h"

// What values that are written as text show of their column.
namespace tamp::init {

// How one CSV file's reader will take its cells.
struct CellConventions {
  std::optional<char> decimal_mark;
  std::optional<csv::DateOrder> date_order;
  bool short_years = false;
  std::optional<char> list_delimiter;
};

// A cell that is not missing.
void AddCell(std::string_view text, const CellConventions& conventions, ColumnFacts& facts);
// What its file says is a string. Only an ISO-8601 time is anything more.
void AddString(std::string_view text, ColumnFacts& facts);
// The value of a key=value folder, which a load takes only in its plain spelling.
void AddFolderValue(std::string_view text, ColumnFacts& facts);
// Digits with an optional sign, point and exponent.
void AddNumeral(std::string_view plain, ColumnFacts& facts);
void AddInteger(int64_t value, ColumnFacts& facts);

}  // namespace tamp::init
