#include "cli/output.h"

#include <algorithm>
#include <cstdio>

#include "common/base/text.h"

namespace tamp::cli {
namespace {

size_t CountCharacters(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](char c) { return (static_cast<unsigned char>(c) & 0xc0) != 0x80; });
}

}  // namespace

void Print(std::string_view text) { static_cast<void>(std::fwrite(text.data(), 1, text.size(), stdout)); }

void Warn(std::string_view message) {
  static_cast<void>(std::fflush(stdout));
  static_cast<void>(std::fputs(fmt::format("tamp: warning: {}\n", Printable(message)).c_str(), stderr));
}

std::string WithCommas(int64_t number) {
  std::string text = std::to_string(number);
  const size_t first_digit = number < 0 ? 1 : 0;
  for (size_t end = text.size(); end > first_digit + 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string Counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", WithCommas(count), noun, count == 1 ? "" : "s");
}

std::string FormatTable(const std::vector<Column>& columns, const Rows& rows) {
  Rows lines;
  if (!columns.front().title.empty()) {
    lines.emplace_back();
    for (const Column& column : columns) lines.back().push_back(column.title);
  }
  lines.insert(lines.end(), rows.begin(), rows.end());

  std::vector<size_t> widths(columns.size());
  for (std::vector<std::string>& cells : lines) {
    TAMP_CHECK(cells.size() == columns.size());
    for (size_t i = 0; i < cells.size(); ++i) {
      cells[i] = cells[i].empty() ? "-" : Printable(cells[i]);
      widths[i] = std::max(widths[i], CountCharacters(cells[i]));
    }
  }
  std::string text;
  for (std::vector<std::string>& cells : lines) {
    for (size_t i = 0; i < cells.size(); ++i) {
      const size_t padding = widths[i] - CountCharacters(cells[i]);
      if (columns[i].numeric) {
        cells[i].insert(0, padding, ' ');
      } else if (i + 1 < cells.size()) {
        cells[i].append(padding, ' ');
      }
    }
    text += Join(cells, "  ") + "\n";
  }
  return text;
}

}  // namespace tamp::cli
