#include "common/columnar/csv/record.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace tamp::csv {
namespace {

constexpr size_t kMostCells = 100'000;

// Its lowest set bit lies in the first byte of the word that is `c`.
uint64_t MarkByte(uint64_t word, char c) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  const uint64_t differences = word ^ (kOnes * static_cast<uint8_t>(c));
  return (differences - kOnes) & ~differences & (kOnes << 7);
}

class Scanner {
 public:
  Scanner(std::string_view text, const Syntax& syntax, Record& record)
      : text_(text), syntax_(syntax), record_(record) {}

  // Stops at the line break that ends the record, or at the end of the text.
  size_t Run() {
    if (text_.front() == syntax_.comment) return std::min(text_.find_first_of("\r\n"), text_.size());
    ScanCell();
    while (!done() && text_[at_] == syntax_.delimiter) {
      ++at_;
      ScanCell();
    }
    return at_;
  }

 private:
  bool done() const { return at_ == text_.size(); }
  bool EndsCell(char c) const { return c == syntax_.delimiter || c == '\n' || c == '\r'; }
  bool IsPadding(char c) const { return syntax_.trim && (c == ' ' || c == '\t') && c != syntax_.delimiter; }

  void SkipPadding() {
    while (!done() && IsPadding(text_[at_])) ++at_;
  }

  void ScanCell() {
    const size_t start = record_.bytes.size();
    SkipPadding();
    const bool quoted = !done() && text_[at_] == syntax_.quote;
    if (quoted) {
      ScanQuoted();
      SkipPadding();
      if (!done() && !EndsCell(text_[at_])) record_.flaw = Record::Flaw::kTextAfterQuote;
    }
    ScanBare();
    if (record_.cells.size() == kMostCells) {
      record_.flaw = Record::Flaw::kTooManyCells;
      return;
    }
    record_.cells.push_back(
        {static_cast<uint32_t>(start), static_cast<uint32_t>(record_.bytes.size() - start), quoted});
  }

  size_t EndOfBare(char escape) const {
    size_t end = at_;
    for (uint64_t word = 0; end + sizeof word <= text_.size(); end += sizeof word) {
      std::memcpy(&word, text_.data() + end, sizeof word);
      const uint64_t marks =
          MarkByte(word, syntax_.delimiter) | MarkByte(word, '\n') | MarkByte(word, '\r') | MarkByte(word, escape);
      if (marks != 0) return end + std::countr_zero(marks) / 8;
    }
    while (end < text_.size() && !EndsCell(text_[end]) && text_[end] != escape) ++end;
    return end;
  }

  void ScanBare() {
    const char escape = syntax_.escape.value_or(syntax_.delimiter);
    while (true) {
      const size_t start = at_;
      size_t end = EndOfBare(escape);
      at_ = end;
      const bool escaped = !done() && text_[at_] == syntax_.escape;
      while (!escaped && end > start && IsPadding(text_[end - 1])) --end;
      record_.bytes.append(text_, start, end - start);
      if (!escaped) return;
      ScanEscape();
    }
  }

  void ScanQuoted() {
    for (++at_; !done();) {
      if (text_[at_] == syntax_.escape) {
        ScanEscape();
        continue;
      }
      if (text_[at_] == syntax_.quote) {
        ++at_;
        if (done() || text_[at_] != syntax_.quote) return;
      }
      TakeCharacter();
    }
    record_.flaw = Record::Flaw::kUnclosedQuote;
  }

  // Before any other character, as in \N, the escape character is just text.
  void ScanEscape() {
    const char escape = text_[at_++];
    const char next = done() ? '\0' : text_[at_];
    if (next == 'n' || next == 'r' || next == 't') {
      record_.bytes += next == 'n' ? '\n' : (next == 'r' ? '\r' : '\t');
      ++at_;
    } else if (!done() && (EndsCell(next) || next == escape || next == syntax_.quote || next == syntax_.comment)) {
      TakeCharacter();
    } else {
      record_.bytes += escape;
    }
  }

  void TakeCharacter() {
    const char c = text_[at_++];
    if (c == '\n' || (c == '\r' && (done() || text_[at_] != '\n'))) ++record_.line_breaks;
    record_.bytes += c;
  }

  std::string_view text_;
  const Syntax& syntax_;
  Record& record_;
  size_t at_ = 0;
};

}  // namespace

size_t Record::FilledCells() const {
  return std::ranges::count_if(cells, [](const Cell& cell) { return cell.size > 0; });
}

size_t ScanRecord(std::string_view text, bool last, const Syntax& syntax, Record& record) {
  record.bytes.clear();
  record.cells.clear();
  record.line_breaks = 0;
  record.flaw = Record::Flaw::kNone;
  const size_t end = Scanner(text, syntax, record).Run();
  const std::string_view rest = text.substr(end);
  if (!last && (rest.empty() || rest == "\r")) return 0;
  ++record.line_breaks;
  return end + (rest.starts_with("\r\n") ? 2 : std::min<size_t>(rest.size(), 1));
}

}  // namespace tamp::csv
