#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"

namespace tamp {

using StringMap = std::map<std::string, std::string, std::less<>>;

std::optional<std::string> Lookup(const StringMap& map, std::string_view key);

// Case and white space are ASCII's.
std::string ToLower(std::string_view text);
std::string ToUpper(std::string_view text);
bool EqualsIgnoreCase(std::string_view a, std::string_view b);
std::string_view Trim(std::string_view text);

// A file's text less its byte-order mark. UTF-16 is refused, with advice.
Result<std::string_view> AsUtf8(std::string_view saved);

std::vector<std::string> Split(std::string_view text, char separator);
// "a, b,,c" is a, b and c.
std::vector<std::string> SplitCommaList(std::string_view text);
std::string Join(const std::vector<std::string>& parts, std::string_view separator);

// The whole text as a decimal integer with an optional sign.
std::optional<int64_t> ParseInteger(std::string_view text);
// true or false, in any case.
std::optional<bool> ParseBoolean(std::string_view text);
// A number of bytes such as 512M or 1.5GB, in powers of 1024.
Result<int64_t> ParseSize(std::string_view text);
std::string FormatSize(int64_t bytes);

// Control characters as \xNN, so that users' text cannot forge a log line or drive a terminal.
std::string Printable(std::string_view text);
// At most `max_bytes` of the text, never ending inside a UTF-8 character.
std::string_view Prefix(std::string_view text, size_t max_bytes);
// Users' text for a message: printable, shortened if long, and in single quotes.
std::string Quoted(std::string_view text);

// Escapes everything but letters, digits and -._~
std::string PercentEncode(std::string_view text);
std::optional<std::string> PercentDecode(std::string_view text);
// A lossy, short form of users' text that is safe inside a file name.
std::string FileNamePart(std::string_view text);

}  // namespace tamp
