#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/columnar/csv/options.h"

// Arrow's CSV reader is not used: it takes the rest of a file for one value after a quote that is never closed, and
// it knows neither line numbers nor comments.
namespace tamp::csv {

struct Record {
  enum class Flaw : uint8_t { kNone, kUnclosedQuote, kTextAfterQuote, kTooManyCells };
  struct Cell {
    uint32_t start = 0;
    uint32_t size = 0;
    bool quoted = false;
  };

  std::string bytes;
  std::vector<Cell> cells;  // None for a comment.
  int64_t line_breaks = 0;  // Counting the one that ends it.
  Flaw flaw = Flaw::kNone;

  std::string_view Text(size_t cell) const { return {bytes.data() + cells[cell].start, cells[cell].size}; }
  size_t FilledCells() const;
};

// Reads the record at the front of a text that is not empty, and gives its length. Gives 0 if the record may go on
// past the text, which cannot be when the text is the `last` of its file. Lines end in LF, CRLF or CR.
size_t ScanRecord(std::string_view text, bool last, const Syntax& syntax, Record& record);

}  // namespace tamp::csv
