#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/base/status.h"
#include "common/base/text.h"

namespace tamp::csv {

// What splits a text into records and cells.
struct Syntax {
  char delimiter = ',';
  std::optional<char> quote = '"';
  std::optional<char> escape;
  std::optional<char> comment;
  bool trim = true;  // Spaces outside quotes are no part of a cell.
};

enum class DateOrder : uint8_t { kDayFirst, kMonthFirst };

// The `recordReader.prop.*` options. What is not set is worked out from the file.
struct Options {
  Syntax syntax;
  bool delimiter_given = false;
  std::optional<char> list_delimiter = ';';
  std::optional<std::string> header;
  bool skip_header = false;
  bool skip_empty_rows = true;
  std::optional<std::string> null_text;
  std::optional<std::string> encoding;
  std::optional<char> decimal_mark;
  std::optional<DateOrder> date_order;
};

// Refuses by name an option that it does not know.
Result<Options> ParseOptions(const StringMap& configs);

}  // namespace tamp::csv
