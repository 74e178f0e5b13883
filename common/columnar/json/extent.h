#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tamp::json {

// How far the object at the start of a text reaches, by its quotes and brackets alone.
struct Extent {
  enum class End : uint8_t {
    kClosed,
    kOpen,    // The text ran out.
    kBroken,  // No text that follows could make it valid.
  };

  size_t length = 0;
  int64_t line_breaks = 0;
  End end = End::kOpen;
};

// The text starts with a brace.
Extent ScanObject(std::string_view text);

// Whether a line ends with this byte: at LF, or at a CR that no LF follows.
inline bool EndsLine(std::string_view text, size_t at) {
  return text[at] == '\n' || (text[at] == '\r' && text.substr(at + 1, 1) != "\n");
}

}  // namespace tamp::json
