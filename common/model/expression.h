#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"

// Pinot's scalar expressions. common/columnar/transform/evaluate.h gives their values.
namespace tamp {

// Operators are functions too: a + b is plus(a, b). The evaluator tells the families apart by their order.
enum class Function : uint8_t {
  // Logic.
  kAnd,
  kOr,
  kNot,
  kIsNull,
  kCase,  // Conditions and their values in turn, and then the ELSE value.
  kCoalesce,
  kIn,
  kEqual,
  kNotEqual,
  kLess,
  kLessOrEqual,
  kGreater,
  kGreaterOrEqual,
  kCast,
  // Numbers.
  kPlus,
  kMinus,
  kTimes,
  kDivide,
  kMod,
  kAbs,
  kFloor,
  kCeil,
  kRound,
  // Times.
  kToEpoch,
  kToEpochRounded,
  kToEpochBucket,
  kFromEpoch,
  kFromEpochBucket,
  kFromDateTime,
  kToDateTime,
  kDateTrunc,
  kYear,
  kQuarter,
  kMonth,
  kDayOfYear,
  kDayOfMonth,
  kDayOfWeek,
  kHour,
  kMinute,
  kSecond,
  // JSON.
  kJsonPath,
  kJsonPathString,
  kJsonPathLong,
  kJsonPathDouble,
  kJsonPathArray,
  kJsonPathArrayOrEmpty,
  kJsonPathExists,
  kJsonFormat,
  // Text.
  kUpper,
  kLower,
  kTrim,
  kLeftTrim,
  kRightTrim,
  kReverse,
  kLength,
  kLike,
  kRegexpLike,
  kSubstr,
  kConcat,
  kReplace,
  kStartsWith,
  kEndsWith,
  kContains,
  kStrpos,
  kLeftPad,
  kRightPad,
  kSplit,
  kSplitPart,
};

inline constexpr size_t kMaxFieldNameBytes = 200;

struct Expression {
  enum class Kind : uint8_t { kNull, kBoolean, kNumber, kString, kColumn, kCall };

  Kind kind = Kind::kNull;
  std::string text;  // A literal's value, or the name of a column or a function.
  Function function = Function::kAnd;
  int64_t unit_ms = 0;  // Of the toEpoch and fromEpoch families.
  std::vector<Expression> arguments;
  int depth = 0;  // Bounded, so that what walks the tree may recurse.
};

// Checks all that needs no rows: syntax, function names, argument counts, date patterns, zones, units and JSON paths.
Result<Expression> ParseExpression(std::string_view text);

// The columns that it reads, each once, in order of appearance.
std::vector<std::string> ColumnsOf(const Expression& expression);

}  // namespace tamp
