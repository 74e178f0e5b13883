#include "plugins/file_ingest/import/ledger.h"

#include <algorithm>

#include "common/base/text.h"

namespace tamp::file_ingest {
namespace {

constexpr std::string_view kFileScheme = "file://";
constexpr size_t kMaxCauseBytes = 500;

std::string_view TakeWord(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find(' '));
  text.remove_prefix(std::min(word.size() + 1, text.size()));
  return word;
}

}  // namespace

std::string WriteEntry(const LedgerEntry& entry) {
  using enum LedgerEntry::Fate;
  if (entry.fate == kExpired) return fmt::format("expired {} {}", entry.bytes, EpochMs(entry.newest));
  if (entry.fate == kRefused) return fmt::format("refused {} {}", entry.bytes, Prefix(entry.cause, kMaxCauseBytes));
  return fmt::format("loaded {}", entry.bytes);
}

LedgerEntry ReadEntry(std::string_view text) {
  using enum LedgerEntry::Fate;
  const std::string_view fate = TakeWord(text);
  const int64_t bytes = ParseInteger(TakeWord(text)).value_or(0);
  if (fate == "expired") return {kExpired, bytes, FromEpochMs(ParseInteger(text).value_or(0))};
  if (fate == "refused") return {.fate = kRefused, .bytes = bytes, .cause = std::string(text)};
  return {kLoaded, bytes};
}

std::string UriOfPath(std::string_view path) {
  std::string uri(path.starts_with('/') ? kFileScheme : "");
  for (const char c : path) {
    if (c > ' ' && c <= '~' && c != '%') {
      uri += c;
    } else {
      uri += PercentEncode({&c, 1});
    }
  }
  return uri;
}

std::string PathOfUri(std::string_view uri) {
  return PercentDecode(uri.substr(uri.starts_with(kFileScheme) ? kFileScheme.size() : 0)).value_or("");
}

}  // namespace tamp::file_ingest
