#pragma once

#include <string>
#include <string_view>
#include <vector>

// What names suggest.
namespace tamp::init {

// A name that a schema accepts and that a load matches with the file's: `Unit price` is Unit_price.
std::string ColumnName(std::string_view in_file);
// From what the user typed: logs/clicks-01.csv and logs/clicks-02.csv give clicks.
std::string TableName(const std::vector<std::string>& paths);

// An id or a code, such as user_id or zipCode, whose spelling may matter.
bool NamesCode(std::string_view column);
// A number that nobody would add up: a code, a coordinate or a part of a date.
bool NamesLabel(std::string_view column);
bool NamesTime(std::string_view column);
bool NamesEpoch(std::string_view column);
// Higher for a likelier time of the event itself.
int TimeNameRank(std::string_view column);

}  // namespace tamp::init
