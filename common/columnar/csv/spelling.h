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
// the first form. Nothing if the text is no such date. With `short_years`, a last part of two digits is a year from
// 1971 to 2070.
std::optional<std::string> IsoDate(std::string_view text, DateOrder order, bool short_years = false);
// Whether it is a date only with `short_years`.
bool HasShortYear(std::string_view text);
// Whether it is a date such as 20260304, from 1900 to 2099.
bool IsCompactDate(std::string_view text);

}  // namespace tamp::csv
