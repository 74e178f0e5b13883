#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tamp::cli {

// To standard output, as it is. A failure to write is noticed when the program ends.
void Print(std::string_view text);
// One printable line on standard error.
void Warn(std::string_view message);

// 1,234,567
std::string WithCommas(int64_t number);
// "1 row", "1,200 rows".
std::string Counted(int64_t count, std::string_view noun);

struct Column {
  std::string title;
  bool numeric = false;  // Aligned to the right.
};
using Rows = std::vector<std::vector<std::string>>;

// Aligned lines under the titles, if there are any. Cells are made printable, and an empty one reads "-".
std::string FormatTable(const std::vector<Column>& columns, const Rows& rows);

}  // namespace tamp::cli
