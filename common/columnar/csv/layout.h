#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/columnar/csv/options.h"
#include "common/columnar/csv/record.h"
#include "common/model/schema.h"

namespace tamp::csv {

// How one file is written.
struct Layout {
  Syntax syntax;
  std::vector<std::optional<size_t>> positions;  // For each schema field, its cell in a record.
  size_t columns = 0;                            // Up to the last one that has a name.
  size_t padded_columns = 0;                     // Records may have empty cells up to here.
  size_t rows_offset = 0;                        // Where the text after the header starts,
  int64_t rows_line = 1;                         // and on which line.
  bool always_quoted = false;                    // So "" is the only way that it has to write a missing value.
  std::optional<char> decimal_mark;              // Nothing where neither the options nor the sample tell.
  std::optional<DateOrder> date_order;
  std::vector<std::string> warnings;
};

// Works the layout out from the start of a file, or from the `whole` of it.
Result<Layout> FindLayout(std::string_view sample, bool whole, const Options& options, const Schema& schema);

// What a file tells of itself, with no schema to go by.
struct Outline {
  std::vector<std::string> names;
  std::optional<char> decimal_mark;
  std::optional<DateOrder> date_order;
};

// A first row that holds a number, a date or a boolean is not taken for a header.
Result<Outline> GuessOutline(std::string_view sample, bool whole, const Options& options);

// Whether the field's cells are numbers, and whether they are dates or times.
bool HoldsNumbers(const FieldSpec& field);
bool HoldsTimes(const FieldSpec& field);

}  // namespace tamp::csv
