#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"

// Values of each data type from their text. An error says what is wrong, in words that follow the quoted value.
namespace tamp {

// Whether it is digits with an optional sign, point and exponent.
bool IsNumber(std::string_view text);

// The number times 10^scale, exactly, in at most `precision` digits.
Result<__int128_t> ParseDecimal(std::string_view text, int32_t precision, int32_t scale);
// 12, 12.0 and 1.2e1 are all twelve.
Result<int32_t> ParseInt(std::string_view text);
Result<int64_t> ParseLong(std::string_view text);
// The nearest value. NaN and Infinity are numbers too.
Result<float> ParseFloat(std::string_view text);
Result<double> ParseDouble(std::string_view text);
// true, t, yes, y, on and 1, and their opposites, in any case.
Result<bool> ParseTruth(std::string_view text);
// Epoch milliseconds or ISO-8601, as epoch microseconds.
Result<int64_t> ParseTimestamp(std::string_view text);
Result<std::string> ParseHex(std::string_view text);
// In lower case and with dashes.
Result<std::string> ParseUuid(std::string_view text);

bool IsJson(std::string_view text);
// The elements of a JSON array of scalars, each as text or null. Nothing for any other text.
std::optional<std::vector<std::optional<std::string>>> ParseJsonList(std::string_view text);

}  // namespace tamp
