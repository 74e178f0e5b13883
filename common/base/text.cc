#include "common/base/text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace tamp {
namespace {

char LowerChar(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }
char UpperChar(char c) { return c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c; }
bool IsAlphanumeric(char c) { return (c >= '0' && c <= '9') || (LowerChar(c) >= 'a' && LowerChar(c) <= 'z'); }

}  // namespace

std::optional<std::string> Lookup(const StringMap& map, std::string_view key) {
  const auto found = map.find(key);
  return found == map.end() ? std::nullopt : std::optional(found->second);
}

std::string ToLower(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), LowerChar);
  return result;
}

std::string ToUpper(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), UpperChar);
  return result;
}

bool EqualsIgnoreCase(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, LowerChar, LowerChar);
}

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n\f\v";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

Result<std::string_view> AsUtf8(std::string_view saved) {
  if (saved.starts_with("\xFF\xFE") || saved.starts_with("\xFE\xFF")) {
    return Invalid("the file is saved as UTF-16: save it as UTF-8");
  }
  return saved.substr(saved.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

std::vector<std::string> Split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.emplace_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.emplace_back(text);
  return parts;
}

std::vector<std::string> SplitCommaList(std::string_view text) {
  std::vector<std::string> items;
  for (const std::string& part : Split(text, ',')) {
    if (!Trim(part).empty()) items.emplace_back(Trim(part));
  }
  return items;
}

std::string Join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) text += separator;
    text += parts[i];
  }
  return text;
}

std::optional<int64_t> ParseInteger(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::optional<bool> ParseBoolean(std::string_view text) {
  if (EqualsIgnoreCase(text, "true")) return true;
  if (EqualsIgnoreCase(text, "false")) return false;
  return std::nullopt;
}

Result<int64_t> ParseSize(std::string_view text) {
  std::string upper = ToUpper(Trim(text));
  if (upper.ends_with('B')) upper.pop_back();
  int shift = 0;
  if (const size_t unit = upper.empty() ? std::string_view::npos : std::string_view("KMGTP").find(upper.back());
      unit != std::string_view::npos) {
    shift = 10 * static_cast<int>(unit + 1);
    upper.pop_back();
  }
  double count = 0;
  const auto [end, error] = std::from_chars(upper.data(), upper.data() + upper.size(), count, std::chars_format::fixed);
  const double bytes = std::ldexp(count, shift);
  if (error != std::errc() || end != upper.data() + upper.size() || !(bytes >= 0 && bytes < 0x1p63)) {
    return Invalid("{} is not a size: write a number of bytes, such as 512M or 2G", Quoted(text));
  }
  return static_cast<int64_t>(bytes);
}

std::string FormatSize(int64_t bytes) {
  constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB", "PiB"};
  if (bytes < 1024) return fmt::format("{} B", bytes);
  double count = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; count >= 1024 && unit + 1 < kUnits.size(); ++unit) count /= 1024;
  return fmt::format("{:.1f} {}", count, kUnits[unit]);
}

std::string Printable(std::string_view text) {
  std::string result;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < 0x20 || byte == 0x7f) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += c;
    }
  }
  return result;
}

std::string_view Prefix(std::string_view text, size_t max_bytes) {
  if (text.size() <= max_bytes) return text;
  while (max_bytes > 0 && (static_cast<unsigned char>(text[max_bytes]) & 0xc0) == 0x80) --max_bytes;
  return text.substr(0, max_bytes);
}

std::string Quoted(std::string_view text) {
  const std::string_view shown = Prefix(text, 200);
  return fmt::format("'{}{}'", Printable(shown), shown.size() < text.size() ? "..." : "");
}

std::string PercentEncode(std::string_view text) {
  std::string result;
  for (const char c : text) {
    if (IsAlphanumeric(c) || c == '-' || c == '.' || c == '_' || c == '~') {
      result += c;
    } else {
      result += fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
  }
  return result;
}

std::optional<std::string> PercentDecode(std::string_view text) {
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%') {
      result += text[i];
      continue;
    }
    if (text.size() - i < 3) return std::nullopt;
    unsigned char byte = 0;
    const char* digits = &text[i + 1];
    if (std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) return std::nullopt;
    result += static_cast<char>(byte);
    i += 2;
  }
  return result;
}

std::string FileNamePart(std::string_view text) {
  std::string result(text.substr(0, 64));
  std::ranges::replace_if(result, [](char c) { return !IsAlphanumeric(c) && c != '-'; }, '_');
  // Delta Lake and Hadoop treat a name that starts with an underscore as hidden.
  if (result.empty() || !IsAlphanumeric(result.front())) result.insert(0, "t");
  return result;
}

}  // namespace tamp
