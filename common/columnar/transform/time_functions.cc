#include <arrow/type.h>

#include <array>

#include "common/base/text.h"
#include "common/columnar/transform/coerce.h"
#include "common/columnar/transform/functions.h"
#include "common/columnar/value_text.h"
#include "common/model/date_pattern.h"
#include "common/model/expression_functions.h"
#include "common/model/time_format.h"

namespace tamp::transform {
namespace {

using std::chrono::nanoseconds;

// Years -29,000 to 33,000, which keeps calendar arithmetic far from overflow.
constexpr int64_t kFarthestMs = 1'000'000'000'000'000;
constexpr nanoseconds kOneMs = Millis(1);

std::string_view LiteralOr(const Expression& call, size_t index, std::string_view fallback) {
  return index < call.arguments.size() ? call.arguments[index].text : fallback;
}

Result<int64_t> InUnit(int64_t count, nanoseconds from, nanoseconds to) {
  const __int128_t nanos = static_cast<__int128_t>(count) * from.count();
  const __int128_t result = nanos / to.count() - (nanos % to.count() < 0 ? 1 : 0);
  if (result < INT64_MIN || result > INT64_MAX) return Invalid("{} is too far from 1970: check its unit", count);
  return static_cast<int64_t>(result);
}

Result<Instant> InstantOf(int64_t count, nanoseconds unit = kOneMs) {
  TAMP_ASSIGN(const int64_t ms, InUnit(count, unit, kOneMs));
  if (ms < -kFarthestMs || ms > kFarthestMs) return Invalid("{} is too far from 1970: check its unit", count);
  return FromEpochMs(ms);
}

cctz::time_zone::absolute_lookup LocalTime(Instant time, const cctz::time_zone& zone) {
  return zone.lookup(std::chrono::floor<std::chrono::seconds>(time));
}

Instant StartOf(CalendarUnit unit, Instant time, const cctz::time_zone& zone) {
  const auto local = LocalTime(time, zone);
  if (unit < CalendarUnit::kDay) {
    // By the offset of the moment, since the hour that a clock repeats has two starts.
    constexpr std::array<int64_t, 4> kLengths{1, 1000, 60'000, 3'600'000};
    const std::chrono::seconds offset(local.offset);
    return FloorTo(time + offset, Millis(kLengths[static_cast<size_t>(unit)])) - offset;
  }
  cctz::civil_day day(local.cs);
  if (unit == CalendarUnit::kWeek) day = cctz::prev_weekday(day + 1, cctz::weekday::monday);
  if (unit == CalendarUnit::kMonth) day = cctz::civil_day(day.year(), day.month());
  if (unit == CalendarUnit::kQuarter) day = cctz::civil_day(day.year(), (day.month() - 1) / 3 * 3 + 1);
  if (unit == CalendarUnit::kYear) day = cctz::civil_day(day.year());
  return cctz::convert(cctz::civil_second(day), zone);
}

int64_t PartOf(Function part, const cctz::civil_second& time) {
  switch (part) {
    case Function::kYear:
      return time.year();
    case Function::kQuarter:
      return (time.month() + 2) / 3;
    case Function::kMonth:
      return time.month();
    case Function::kDayOfYear:
      return cctz::get_yearday(cctz::civil_day(time));
    case Function::kDayOfMonth:
      return time.day();
    case Function::kDayOfWeek:
      return static_cast<int64_t>(cctz::get_weekday(cctz::civil_day(time))) + 1;
    case Function::kHour:
      return time.hour();
    case Function::kMinute:
      return time.minute();
    default:
      return time.second();
  }
}

Result<Value> ToEpoch(const Expression& call, std::span<const Value> arguments, Budget& budget) {
  TAMP_ASSIGN(const Value unit, Constant(call.unit_ms, Sort::kNumber));
  TAMP_ASSIGN(Value counts, AsMillis(arguments[0], budget));
  TAMP_ASSIGN(counts, WholeQuotient(counts, unit, budget));
  if (call.function == Function::kToEpoch) return counts;
  TAMP_ASSIGN(const Value size, AsLongs(arguments[1], budget));
  TAMP_ASSIGN(counts, WholeQuotient(counts, size, budget));
  if (call.function == Function::kToEpochBucket) return counts;
  return WholeProduct(counts, size, budget);
}

Result<Value> FromEpoch(const Expression& call, std::span<const Value> arguments, Budget& budget) {
  if (HoldsInstants(arguments[0])) return Invalid("{} takes a count, but its argument is a time already", call.text);
  TAMP_ASSIGN(Value product, Constant(call.unit_ms, Sort::kNumber));
  for (const Value& argument : arguments) {
    TAMP_ASSIGN(const Value factor, AsLongs(argument, budget));
    TAMP_ASSIGN(product, WholeProduct(factor, product, budget));
  }
  return product;
}

Result<Value> FromDateTime(const Expression& call, std::span<const Value> arguments, Budget& budget) {
  const std::string& pattern_text = call.arguments[1].text;
  TAMP_ASSIGN(const DatePattern pattern, DatePattern::Parse(pattern_text));
  TAMP_ASSIGN(const cctz::time_zone zone, LoadZone(LiteralOr(call, 2, "UTC")));
  const bool has_default = arguments.size() == 4;
  // A writer of Parquet or Avro may have parsed the text already.
  const bool parsed = HoldsInstants(arguments[0]);
  TAMP_ASSIGN(const Value texts, parsed ? arguments[0] : AsTexts(arguments[0], budget));
  const auto read = [&](int64_t row) -> Result<Cell> {
    const std::string_view text = TextAt(texts, row);
    if (const std::optional<Instant> time = pattern.Read(text, zone)) return Cell(EpochMs(*time));
    if (has_default || text.empty()) return Cell();
    return Invalid("{} is not a time in the pattern {}", QuotedBytes(text), Quoted(pattern_text));
  };
  TAMP_ASSIGN(Value times, parsed ? AsMillis(arguments[0], budget)
                                  : MapRows({&texts, 1}, arrow::int64(), Sort::kNumber, budget, read));
  if (!has_default) return times;
  TAMP_ASSIGN(const Value fallback, AsLongs(arguments[3], budget));
  return Coalesce(std::array{times, fallback}, budget);
}

Result<Value> ToDateTime(const Expression& call, const Value& argument, Budget& budget) {
  TAMP_ASSIGN(const DatePattern pattern, DatePattern::Parse(call.arguments[1].text));
  TAMP_ASSIGN(const cctz::time_zone zone, LoadZone(LiteralOr(call, 2, "UTC")));
  TAMP_ASSIGN(const Value times, AsMillis(argument, budget));
  return MapRows({&times, 1}, arrow::utf8(), Sort::kText, budget, [&](int64_t row) -> Result<Cell> {
    TAMP_ASSIGN(const Instant time, InstantOf(LongAt(times, row)));
    return Cell(pattern.Write(time, zone));
  });
}

Result<Value> DateTrunc(const Expression& call, const Value& argument, Budget& budget) {
  TAMP_ASSIGN(const CalendarUnit unit, ParseCalendarUnit(call.arguments[0].text));
  const std::string_view given = LiteralOr(call, 2, "MILLISECONDS");
  TAMP_ASSIGN(const nanoseconds stated, ParseTimeUnit(ToUpper(given)));
  TAMP_ASSIGN(const cctz::time_zone zone, LoadZone(LiteralOr(call, 3, "UTC")));
  TAMP_ASSIGN(const nanoseconds output, ParseTimeUnit(ToUpper(LiteralOr(call, 4, given))));
  const nanoseconds input = HoldsInstants(argument) ? kOneMs : stated;
  TAMP_ASSIGN(const Value counts, input == kOneMs ? AsMillis(argument, budget) : AsLongs(argument, budget));
  return MapRows({&counts, 1}, arrow::int64(), Sort::kNumber, budget, [&](int64_t row) -> Result<Cell> {
    TAMP_ASSIGN(const Instant time, InstantOf(LongAt(counts, row), input));
    TAMP_ASSIGN(const int64_t start, InUnit(EpochMs(StartOf(unit, time, zone)), kOneMs, output));
    return Cell(start);
  });
}

Result<Value> CalendarPart(const Expression& call, const Value& argument, Budget& budget) {
  TAMP_ASSIGN(const cctz::time_zone zone, LoadZone(LiteralOr(call, 1, "UTC")));
  TAMP_ASSIGN(const Value times, AsMillis(argument, budget));
  return MapRows({&times, 1}, arrow::int64(), Sort::kNumber, budget, [&](int64_t row) -> Result<Cell> {
    TAMP_ASSIGN(const Instant time, InstantOf(LongAt(times, row)));
    return Cell(PartOf(call.function, LocalTime(time, zone).cs));
  });
}

}  // namespace

Result<Value> CallTime(const Expression& call, std::span<const Value> arguments, Budget& budget) {
  switch (call.function) {
    case Function::kToEpoch:
    case Function::kToEpochRounded:
    case Function::kToEpochBucket:
      return ToEpoch(call, arguments, budget);
    case Function::kFromEpoch:
    case Function::kFromEpochBucket:
      return FromEpoch(call, arguments, budget);
    case Function::kFromDateTime:
      return FromDateTime(call, arguments, budget);
    case Function::kToDateTime:
      return ToDateTime(call, arguments[0], budget);
    case Function::kDateTrunc:
      return DateTrunc(call, arguments[1], budget);
    default:
      return CalendarPart(call, arguments[0], budget);
  }
}

}  // namespace tamp::transform
