#include "common/model/expression_functions.h"

#include <algorithm>
#include <array>

#include "common/base/text.h"
#include "common/model/date_pattern.h"
#include "common/model/time_format.h"

namespace tamp {
namespace {

constexpr int kDeepestExpression = 100;

// `arguments` has a letter for each: v is any value, and the others are literals (see CheckLiteralArgument). Those
// after a | are optional, and a * stands for any number of values.
struct Signature {
  std::string_view names;
  Function function;
  std::string_view arguments;
};

constexpr auto kSignatures = std::to_array<Signature>({
    {"and", Function::kAnd, "vv*"},
    {"or", Function::kOr, "vv*"},
    {"not", Function::kNot, "v"},
    {"isnull", Function::kIsNull, "v"},
    {"casewhen", Function::kCase, "vv*"},
    {"coalesce", Function::kCoalesce, "v*"},
    {"in", Function::kIn, "vv*"},
    {"equals", Function::kEqual, "vv"},
    {"notequals", Function::kNotEqual, "vv"},
    {"lessthan", Function::kLess, "vv"},
    {"lessthanorequal", Function::kLessOrEqual, "vv"},
    {"greaterthan", Function::kGreater, "vv"},
    {"greaterthanorequal", Function::kGreaterOrEqual, "vv"},
    {"cast", Function::kCast, "vc"},
    {"plus add", Function::kPlus, "vv"},
    {"minus sub", Function::kMinus, "vv"},
    {"times mult", Function::kTimes, "vv"},
    {"divide div", Function::kDivide, "vv"},
    {"mod", Function::kMod, "vv"},
    {"abs", Function::kAbs, "v"},
    {"floor", Function::kFloor, "v"},
    {"ceil ceiling", Function::kCeil, "v"},
    {"round", Function::kRound, "vv"},
    {"toepoch#", Function::kToEpoch, "v"},
    {"toepoch#rounded", Function::kToEpochRounded, "vv"},
    {"toepoch#bucket", Function::kToEpochBucket, "vv"},
    {"fromepoch#", Function::kFromEpoch, "v"},
    {"fromepoch#bucket", Function::kFromEpochBucket, "vv"},
    {"fromdatetime", Function::kFromDateTime, "vp|zv"},
    {"todatetime", Function::kToDateTime, "vp|z"},
    {"datetrunc", Function::kDateTrunc, "uv|tzt"},
    {"year", Function::kYear, "v|z"},
    {"quarter", Function::kQuarter, "v|z"},
    {"month monthofyear", Function::kMonth, "v|z"},
    {"dayofyear doy", Function::kDayOfYear, "v|z"},
    {"day dayofmonth", Function::kDayOfMonth, "v|z"},
    {"dayofweek dow", Function::kDayOfWeek, "v|z"},
    {"hour", Function::kHour, "v|z"},
    {"minute", Function::kMinute, "v|z"},
    {"second", Function::kSecond, "v|z"},
    {"jsonpath", Function::kJsonPath, "vj"},
    {"jsonpathstring", Function::kJsonPathString, "vj|v"},
    {"jsonpathlong", Function::kJsonPathLong, "vj|v"},
    {"jsonpathdouble", Function::kJsonPathDouble, "vj|v"},
    {"jsonpatharray", Function::kJsonPathArray, "vj"},
    {"jsonpatharraydefaultempty", Function::kJsonPathArrayOrEmpty, "vj"},
    {"jsonpathexists", Function::kJsonPathExists, "vj"},
    {"jsonformat", Function::kJsonFormat, "v"},
    {"upper", Function::kUpper, "v"},
    {"lower", Function::kLower, "v"},
    {"trim", Function::kTrim, "v"},
    {"ltrim", Function::kLeftTrim, "v"},
    {"rtrim", Function::kRightTrim, "v"},
    {"reverse", Function::kReverse, "v"},
    {"length", Function::kLength, "v"},
    {"like", Function::kLike, "vs"},
    {"regexplike", Function::kRegexpLike, "vs"},
    {"substr", Function::kSubstr, "vv|v"},
    {"concat", Function::kConcat, "vv|v"},
    {"replace", Function::kReplace, "vvv"},
    {"startswith", Function::kStartsWith, "vv"},
    {"endswith", Function::kEndsWith, "vv"},
    {"contains", Function::kContains, "vv"},
    {"strpos", Function::kStrpos, "vv"},
    {"lpad", Function::kLeftPad, "vvv"},
    {"rpad", Function::kRightPad, "vvv"},
    {"split", Function::kSplit, "vv"},
    {"splitpart", Function::kSplitPart, "vvv"},
});

// What may stand for the # of a name.
constexpr auto kEpochUnits = std::to_array<std::pair<std::string_view, int64_t>>(
    {{"seconds", 1000}, {"minutes", 60'000}, {"hours", 3'600'000}, {"days", 86'400'000}});

struct FoundFunction {
  const Signature* signature = nullptr;
  int64_t unit_ms = 0;
};

Result<FoundFunction> FindFunction(std::string_view name) {
  std::string key = ToLower(name);
  std::erase(key, '_');
  FoundFunction found;
  for (const auto& [unit, ms] : kEpochUnits) {
    const size_t at = key.find(unit);
    if (at == std::string::npos) continue;
    key.replace(at, unit.size(), "#");
    found.unit_ms = ms;
  }
  for (const Signature& signature : kSignatures) {
    if (signature.names.find(key) == std::string_view::npos) continue;
    if (std::ranges::count(Split(signature.names, ' '), key) == 0) continue;
    found.signature = &signature;
    return found;
  }
  if (key == "groovy") return Invalid("Groovy is not supported: write the script as an expression");
  if (key == "now" || key == "ago" || key == "rand") {
    return Invalid("the function {} is not supported, as reading a row again has to give the same values",
                   Quoted(name));
  }
  return Invalid("the function {} is not supported", Quoted(name));
}

Status CheckLiteralArgument(char role, const Expression& argument) {
  if (role == 'v') return {};
  if (argument.kind != Expression::Kind::kString) return Invalid("it must be text in single quotes");
  switch (role) {
    case 'c':
      return ParseCastType(argument.text).status();
    case 'j':
      return ParseJsonPath(argument.text).status();
    case 'p':
      return DatePattern::Parse(argument.text).status();
    case 't':
      return ParseTimeUnit(ToUpper(argument.text)).status();
    case 'u':
      return ParseCalendarUnit(argument.text).status();
    case 'z':
      return LoadZone(argument.text).status();
    default:
      return {};
  }
}

Status CheckArguments(std::string_view name, std::string_view pattern, const std::vector<Expression>& arguments) {
  std::string roles(pattern);
  const size_t least = std::min(roles.find_first_of("|*"), roles.size());
  const bool open = std::erase(roles, '*') > 0;
  std::erase(roles, '|');
  if (arguments.size() < least || (!open && arguments.size() > roles.size())) {
    const std::string more = open ? " or more" : roles.size() > least ? fmt::format(" to {}", roles.size()) : "";
    return Invalid("{} takes {}{} argument(s), not {}", name, least, more, arguments.size());
  }
  for (size_t i = 0; i < std::min(arguments.size(), roles.size()); ++i) {
    TAMP_TRY(CheckLiteralArgument(roles[i], arguments[i]).In(fmt::format("argument {} of {}", i + 1, name)));
  }
  return {};
}

// What is between the brackets.
std::optional<JsonStep> BracketStep(std::string_view inside) {
  if (inside == "*") return JsonStep{.kind = JsonStep::Kind::kEvery};
  if (const std::optional<int64_t> index = ParseInteger(inside)) {
    return JsonStep{.kind = JsonStep::Kind::kElement, .index = *index};
  }
  const bool quoted = inside.starts_with('\'') || inside.starts_with('"');
  if (!quoted || inside.find(inside.front(), 1) != inside.size() - 1) return std::nullopt;
  return JsonStep{.name = std::string(inside.substr(1, inside.size() - 2))};
}

std::optional<JsonStep> TakeJsonStep(std::string_view& rest) {
  if (rest.starts_with(".[")) rest.remove_prefix(1);
  if (rest.starts_with('[')) {
    const size_t end = rest.find(']');
    if (end == std::string_view::npos) return std::nullopt;
    const std::string_view inside = Trim(rest.substr(1, end - 1));
    rest.remove_prefix(end + 1);
    return BracketStep(inside);
  }
  if (!rest.starts_with('.')) return std::nullopt;
  const std::string_view name = rest.substr(1, rest.find_first_of(".[", 1) - 1);
  rest.remove_prefix(1 + name.size());
  if (name.empty() || name.find_first_of("() ") != std::string_view::npos) return std::nullopt;
  return name == "*" ? JsonStep{.kind = JsonStep::Kind::kEvery} : JsonStep{.name = std::string(name)};
}

}  // namespace

Status CheckFunctionName(std::string_view name) { return FindFunction(name).status(); }

Result<Expression> MakeCall(std::string_view name, std::vector<Expression> arguments) {
  TAMP_ASSIGN(const FoundFunction found, FindFunction(name));
  TAMP_TRY(CheckArguments(name, found.signature->arguments, arguments));
  const Function function = found.signature->function;
  if (function == Function::kCase && arguments.size() % 2 == 0) arguments.emplace_back();
  const int depth = 1 + std::ranges::max_element(arguments, {}, &Expression::depth)->depth;
  if (depth > kDeepestExpression) return Invalid("it nests more than {} levels deep", kDeepestExpression);
  return Expression{Expression::Kind::kCall, std::string(name), function, found.unit_ms, std::move(arguments), depth};
}

Result<CalendarUnit> ParseCalendarUnit(std::string_view name) {
  // In the order of the enum.
  constexpr std::string_view kUnits = "millisecond, second, minute, hour, day, week, month, quarter, year";
  const std::vector<std::string> units = SplitCommaList(kUnits);
  const auto found = std::ranges::find(units, ToLower(name));
  if (found == units.end()) return Invalid("{} is not one of {}", Quoted(name), kUnits);
  return static_cast<CalendarUnit>(found - units.begin());
}

Result<CastType> ParseCastType(std::string_view name) {
  using enum CastType;
  constexpr auto kTypes = std::to_array<std::pair<std::string_view, CastType>>({{"INT", kInt},
                                                                                {"INTEGER", kInt},
                                                                                {"LONG", kLong},
                                                                                {"BIGINT", kLong},
                                                                                {"FLOAT", kFloat},
                                                                                {"DOUBLE", kDouble},
                                                                                {"BOOLEAN", kBoolean},
                                                                                {"TIMESTAMP", kTimestamp},
                                                                                {"STRING", kString},
                                                                                {"VARCHAR", kString}});
  for (const auto& [spelling, type] : kTypes) {
    if (EqualsIgnoreCase(name, spelling)) return type;
  }
  return Invalid("{} is not one of INT, LONG, FLOAT, DOUBLE, BOOLEAN, TIMESTAMP, STRING", Quoted(name));
}

Result<std::vector<JsonStep>> ParseJsonPath(std::string_view path) {
  // A path may leave out its root, as in 'user.id'.
  const std::string whole = path.starts_with('$') ? std::string(path) : fmt::format("$.{}", path);
  std::vector<JsonStep> steps;
  for (std::string_view rest = std::string_view(whole).substr(1); !rest.empty();) {
    std::optional<JsonStep> step = TakeJsonStep(rest);
    if (!step) {
      return Invalid("the JSON path {} is not supported: its steps may be .name, ['name'], [0] and [*]", Quoted(path));
    }
    steps.push_back(std::move(*step));
  }
  return steps;
}

}  // namespace tamp
