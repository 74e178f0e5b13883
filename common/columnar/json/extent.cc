#include "common/columnar/json/extent.h"

namespace tamp::json {
namespace {

// Deeper than JsonSplitter goes. It bounds how often lines that never close are scanned again.
constexpr int kDeepestScan = 512;

// Where the string whose text starts at `at` ends: at its quote, at a line's end, or at the end of the text.
size_t EndOfString(std::string_view text, size_t at) {
  for (bool escaped = false; at < text.size(); ++at) {
    const char c = text[at];
    if ((c == '"' && !escaped) || c == '\n' || c == '\r') break;
    escaped = c == '\\' && !escaped;
  }
  return at;
}

}  // namespace

Extent ScanObject(std::string_view text) {
  int64_t line_breaks = 0;
  int depth = 0;
  char previous = ':';  // The latest byte that is not a space.
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') {
      at = EndOfString(text, at + 1);
      if (at < text.size() && text[at] != '"') return {at, line_breaks, Extent::End::kBroken};
    } else if (c == '{' || c == '[') {
      const bool value_is_due = previous == ':' || previous == ',' || previous == '[';
      if (!value_is_due || ++depth > kDeepestScan) return {at, line_breaks, Extent::End::kBroken};
    } else if (c == '}' || c == ']') {
      if (--depth == 0) return {at + 1, line_breaks, Extent::End::kClosed};
    } else if (c == ' ' || c == '\t' || c == '\n' || c == '\r') {
      line_breaks += EndsLine(text, at) ? 1 : 0;
      continue;
    }
    previous = c;
  }
  return {text.size(), line_breaks, Extent::End::kOpen};
}

}  // namespace tamp::json
