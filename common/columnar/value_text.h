#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace tamp {

bool IsAscii(std::string_view bytes);
bool IsUtf8(std::string_view bytes);
std::string Hex(std::string_view bytes);
// As Quoted, with bytes that are not UTF-8 as \xNN.
std::string QuotedBytes(std::string_view bytes);

// A value that is not null, of any Arrow type, as text that reads back as the same value: bytes in hexadecimal,
// times in ISO-8601, nested values in JSON. The result may point into the array or into `scratch`.
std::string_view ValueText(const arrow::Array& values, int64_t index, std::string& scratch);

// Any value as JSON. NaN and the infinities, which JSON lacks, are strings.
void AppendJson(const arrow::Array& values, int64_t index, std::string& out);
void AppendJsonString(std::string_view text, std::string& out);

}  // namespace tamp
