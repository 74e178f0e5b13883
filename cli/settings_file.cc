#include "cli/settings_file.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "common/base/json.h"

namespace tamp::cli {
namespace {

constexpr size_t kMaxFileBytes = size_t{16} << 20;

Status CannotRead(const std::string& path) {
  const std::string cause = std::generic_category().message(errno);
  return IoError("cannot read {}: {}", Quoted(path), cause);
}

// Takes off the quotes of a quoted value, or the comment that follows a bare one.
std::string_view BareValue(std::string_view value) {
  const std::string_view trimmed = Trim(value);
  if (trimmed.starts_with('"') || trimmed.starts_with('\'')) {
    if (const size_t close = trimmed.find(trimmed.front(), 1); close != std::string_view::npos) {
      const std::string_view rest = Trim(trimmed.substr(close + 1));
      if (rest.empty() || rest.starts_with('#')) return trimmed.substr(1, close - 1);
    }
    return trimmed;
  }
  return Trim(value.substr(0, std::min(value.find(" #"), value.find("\t#"))));
}

Result<StringMap> ParseLines(std::string_view text) {
  StringMap settings;
  size_t number = 0;
  for (const std::string& raw : Split(text, '\n')) {
    ++number;
    const std::string_view line = Trim(raw);
    if (line.empty() || line.starts_with('#')) continue;
    const size_t equals = line.find('=');
    if (equals == std::string_view::npos || equals == 0) {
      return Invalid("line {}: expected key = value, but found {}", number, Quoted(line));
    }
    const std::string_view key = Trim(line.substr(0, equals));
    if (!settings.emplace(key, BareValue(line.substr(equals + 1))).second) {
      return Invalid("line {}: {} is set twice", number, Quoted(key));
    }
  }
  return settings;
}

}  // namespace

Result<std::string> ReadSmallFile(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) return CannotRead(path);
  std::string text;
  std::array<char, 16384> block{};
  while (std::feof(file.get()) == 0) {
    const size_t count = std::fread(block.data(), 1, block.size(), file.get());
    if (std::ferror(file.get()) != 0) return CannotRead(path);
    text.append(block.data(), count);
    if (text.size() > kMaxFileBytes) return TooLarge("{} is larger than {}", Quoted(path), FormatSize(kMaxFileBytes));
  }
  return text;
}

Result<StringMap> ParseSettings(std::string_view text) {
  TAMP_ASSIGN(text, AsUtf8(text));
  if (!Trim(text).starts_with('{')) return ParseLines(text);
  TAMP_ASSIGN(const Json object, ParseJsonObject(text));
  return ToStringMap(object);
}

}  // namespace tamp::cli
