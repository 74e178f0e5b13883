#include "common/catalog/strays.h"

#include <algorithm>
#include <array>

namespace tamp {
namespace {

constexpr size_t kIdDigits = 16;
constexpr std::string_view kSegmentSuffix = ".parquet";
// A load's segments start with the table's name, and the others with one of these.
constexpr std::array<std::string_view, 3> kRewritePrefixes{"merged_", "compacted__", "undeleted__"};

bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsHexDigit(char c) { return IsDigit(c) || (c >= 'a' && c <= 'f'); }
bool IsId(std::string_view text) { return text.size() == kIdDigits && std::ranges::all_of(text, IsHexDigit); }

// Takes what follows the last underscore off the text, with the underscores before it.
std::string_view TakeLastPart(std::string_view& text) {
  const std::string_view part = text.substr(text.rfind('_') + 1);
  text.remove_suffix(part.size());
  while (text.ends_with('_')) text.remove_suffix(1);
  return part;
}

// It ends with an attempt's id, or with that and a number.
bool CarriesAttempt(std::string_view name) {
  const std::string_view last = TakeLastPart(name);
  return IsId(last) || (!last.empty() && std::ranges::all_of(last, IsDigit) && IsId(TakeLastPart(name)));
}

}  // namespace

bool IsTemporaryName(std::string_view file) {
  return file.starts_with('.') && file.ends_with(".tmp") && IsId(file.substr(1, file.find('.', 1) - 1));
}

bool IsUploadName(std::string_view file) {
  constexpr std::string_view kShape = "00000000-0000-0000-0000-000000000000";
  return std::ranges::equal(file, kShape, [](char c, char shape) { return shape == '-' ? c == '-' : IsHexDigit(c); });
}

StraySegments::StraySegments(const TableState& table) : table_part_(FileNamePart(table.config().raw_name) + "_") {
  named_.reserve(table.segments.size() + table.retired.size() + table.condemned.size());
  for (const auto& [name, segment] : table.segments) named_.insert(segment.file);
  for (const auto& [id, replacement] : table.replacements) {
    for (const auto& [name, segment] : replacement.segments) named_.insert(segment.file);
  }
  for (const auto& [key, retired] : table.retired) named_.insert(retired.segment.file);
  for (const auto& [key, file] : table.condemned) named_.insert(file);
}

bool StraySegments::Includes(std::string_view file) const {
  if (!file.ends_with(kSegmentSuffix) || named_.contains(file)) return false;
  const std::string_view name = file.substr(0, file.size() - kSegmentSuffix.size());
  const bool rewritten = std::ranges::any_of(kRewritePrefixes, [&](auto prefix) { return name.starts_with(prefix); });
  const bool of_table = name.starts_with(table_part_) || (rewritten && name.find(table_part_) != std::string::npos);
  const auto plain = [](char c) {
    return IsDigit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '-';
  };
  return of_table && std::ranges::all_of(name, plain) && CarriesAttempt(name);
}

}  // namespace tamp
