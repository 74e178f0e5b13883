#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/columnar/csv/options.h"

// Numbers and dates as spreadsheets write them in different countries.
namespace tamp::csv {

// 1.234,5 is 1234.5 under a decimal comma. Nothing if the text is no number under that mark.
std::optional<std::string> PlainNumber(std::string_view text, char decimal_mark);

// 31/01/2024 14:30, 31.01.2024, 2024/01/31, 31 Jan 2024 or Jan 31, 2024 2:30 PM as ISO-8601. The order matters only for
// the first form. Nothing if the text is no such date.
std::optional<std::string> IsoDate(std::string_view text, DateOrder order);

}  // namespace tamp::csv
