#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/model/expression.h"

// Which functions there are, and the small languages of their arguments.
namespace tamp {

// As in Pinot, neither case nor underscores matter in the name.
Result<Expression> MakeCall(std::string_view name, std::vector<Expression> arguments);
// The error for a function that does not exist, before its arguments are looked at: Groovy's are no expressions.
Status CheckFunctionName(std::string_view name);

enum class CalendarUnit : uint8_t { kMillisecond, kSecond, kMinute, kHour, kDay, kWeek, kMonth, kQuarter, kYear };
Result<CalendarUnit> ParseCalendarUnit(std::string_view name);

enum class CastType : uint8_t { kInt, kLong, kFloat, kDouble, kBoolean, kTimestamp, kString };
Result<CastType> ParseCastType(std::string_view name);

struct JsonStep {
  enum class Kind : uint8_t { kMember, kElement, kEvery };

  Kind kind = Kind::kMember;
  std::string name;
  int64_t index = 0;  // From the end, if negative.
};
// $ and then any of .name, ['name'], [index], [*] and .*
Result<std::vector<JsonStep>> ParseJsonPath(std::string_view path);

}  // namespace tamp
