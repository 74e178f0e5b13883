#include "common/columnar/time_column.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_dict.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/util/bit_util.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <tuple>

#include "common/base/text.h"
#include "common/columnar/array_tools.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/convert_values.h"
#include "common/columnar/integer_bounds.h"
#include "common/columnar/value_parser.h"
#include "common/columnar/value_text.h"

namespace tamp {
namespace {

using arrow::Type;
using TimesPtr = std::shared_ptr<arrow::Int64Array>;

constexpr EpochStep kMicrosecond{1, 1000};
constexpr EpochStep kDay{86'400'000, 1};

Result<TimesPtr> AsTimes(const Result<ArrayPtr>& array) {
  if (!array.ok()) return array.status();
  return std::static_pointer_cast<arrow::Int64Array>(*array);
}

Result<TimesPtr> Integers(const ArrayPtr& values) {
  if (values->type_id() == Type::INT64) return AsTimes(values);
  if (values->type()->byte_width() == 8) return AsTimes(FromArrow(values->View(arrow::int64())));
  TAMP_ASSIGN(const ArrayPtr narrow, FromArrow(values->View(arrow::int32())));
  return AsTimes(CastArray(narrow, arrow::int64()));
}

// Counts of the step `from` as counts of the step `to`, rounded towards the past. One of the two steps is a
// millisecond, or both are small.
Result<TimesPtr> Rescale(const TimesPtr& counts, EpochStep from, EpochStep to, BadValues& bad) {
  if (from == to) return counts;
  const int64_t common = std::gcd(from.numerator * to.denominator, from.denominator * to.numerator);
  const int64_t multiplier = from.numerator * to.denominator / common;
  const int64_t divisor = from.denominator * to.numerator / common;
  const int64_t length = counts->length();
  TAMP_ASSIGN(auto buffer, FromArrow(arrow::AllocateBuffer(length * 8)));
  const int64_t* in = counts->raw_values();
  auto* out = buffer->mutable_data_as<int64_t>();
  std::vector<int64_t> overflowed;
  for (int64_t i = 0; i < length; ++i) {
    int64_t product = 0;
    if (__builtin_mul_overflow(in[i], multiplier, &product) && counts->IsValid(i)) overflowed.push_back(i);
    out[i] = divisor == 1 ? product : product / divisor - (product % divisor < 0 ? 1 : 0);
  }
  std::shared_ptr<arrow::Buffer> validity;
  if (counts->null_count() > 0 || !overflowed.empty()) {
    TAMP_ASSIGN(validity, FromArrow(arrow::AllocateEmptyBitmap(length)));
    for (int64_t i = 0; i < length; ++i) arrow::bit_util::SetBitTo(validity->mutable_data(), i, counts->IsValid(i));
  }
  for (const int64_t i : overflowed) {
    arrow::bit_util::ClearBit(validity->mutable_data(), i);
    bad.push_back({i, fmt::format("'{}' is too far from 1970 to be a time; check the column's unit", in[i])});
  }
  return std::make_shared<arrow::Int64Array>(length, std::move(buffer), validity);
}

bool IsText(DataType type) { return type == DataType::kString || type == DataType::kJson; }

// Whether the column holds counts since 1970, as opposed to written dates.
bool HoldsCounts(const FieldSpec& field, const TimeFormat& format) {
  return format.kind() == TimeFormat::Kind::kEpoch ||
         (format.kind() == TimeFormat::Kind::kTimestamp && !IsText(field.type));
}

Result<const TimeFormat*> UsableFormat(const FieldSpec& field) {
  if (!field.time_format) return Invalid("it is not a date-time column");
  if (field.time_format->kind() == TimeFormat::Kind::kEpoch && !field.time_format->step()) {
    return Invalid("its format {} cannot be converted to or from a time", field.time_format->canonical());
  }
  return &*field.time_format;
}

std::string_view TimeText(const arrow::Array& values, int64_t index, std::string& scratch) {
  if (values.type_id() == Type::BINARY) return static_cast<const arrow::BinaryArray&>(values).GetView(index);
  std::string_view text = ValueText(values, index, scratch);
  if (arrow::is_floating(values.type_id()) && text.ends_with(".0")) text.remove_suffix(2);
  return text;
}

// Reads a run of equal values once.
Result<TimesPtr> ReadEach(const arrow::Array& values, const TimeFormat& format, BadValues& bad) {
  arrow::Int64Builder builder;
  TAMP_TRY(FromArrow(builder.Reserve(values.length())));
  std::string scratch;
  std::string last_text;
  Result<Instant> last = format.Read(last_text);
  for (int64_t i = 0; i < values.length(); ++i) {
    if (values.IsValid(i)) {
      if (const std::string_view text = TimeText(values, i, scratch); text != last_text) {
        last_text = text;
        last = format.Read(text);
      }
      if (last.ok()) {
        builder.UnsafeAppend(EpochMs(*last));
        continue;
      }
      bad.push_back({i, last.status().message()});
    }
    builder.UnsafeAppendNull();
  }
  return AsTimes(FinishArray(builder));
}

// As counts or as text, whichever the field holds.
Result<ArrayPtr> WriteTimes(const TimesPtr& times, const FieldSpec& field, BadValues& bad) {
  TAMP_ASSIGN(const TimeFormat* format, UsableFormat(field));
  if (HoldsCounts(field, *format)) {
    TAMP_ASSIGN(TimesPtr counts, Rescale(times, {}, format->step().value_or(EpochStep{}), bad));
    return counts;
  }
  arrow::StringBuilder builder;
  int64_t last_time = 0;
  std::string last_text = format->Write(FromEpochMs(last_time));
  for (int64_t i = 0; i < times->length(); ++i) {
    if (times->IsValid(i) && times->Value(i) != last_time) {
      last_time = times->Value(i);
      last_text = format->Write(FromEpochMs(last_time));
    }
    TAMP_TRY(FromArrow(times->IsValid(i) ? builder.Append(last_text) : builder.AppendNull()));
  }
  return FinishArray(builder);
}

Result<ArrayPtr> AsTimestamps(const TimesPtr& counts, EpochStep step, BadValues& bad) {
  TAMP_ASSIGN(const TimesPtr micros, Rescale(counts, step, kMicrosecond, bad));
  return FromArrow(micros->View(StorageType({.type = DataType::kTimestamp})));
}

// What one count of an Arrow timestamp or date stands for.
std::optional<EpochStep> StepOf(const arrow::DataType& type) {
  constexpr std::array<EpochStep, 4> kUnits{{{1000, 1}, {1, 1}, kMicrosecond, {1, 1'000'000}}};
  if (type.id() == Type::TIMESTAMP) return kUnits[static_cast<const arrow::TimestampType&>(type).unit()];
  if (type.id() == Type::DATE32) return kDay;
  if (type.id() == Type::DATE64) return EpochStep{};
  return std::nullopt;
}

// A date has no zone, so it stays the same day in the format's.
Result<TimesPtr> StartsOfDays(const arrow::Int64Array& days, const TimeFormat& format) {
  arrow::Int64Builder builder;
  TAMP_TRY(FromArrow(builder.Reserve(days.length())));
  for (const std::optional<int64_t> day : days) {
    if (day) {
      builder.UnsafeAppend(EpochMs(format.StartOfDay(static_cast<int32_t>(*day))));
    } else {
      builder.UnsafeAppendNull();
    }
  }
  return AsTimes(FinishArray(builder));
}

Result<ArrayPtr> RespellTemporal(const ArrayPtr& values, EpochStep step, const FieldSpec& field, BadValues& bad) {
  if (field.type == DataType::kTimestamp && values->type()->Equals(StorageType({.type = field.type}))) return values;
  TAMP_ASSIGN(TimesPtr counts, Integers(values));
  if (field.type == DataType::kTimestamp) return AsTimestamps(counts, step, bad);
  if (!field.time_format) {
    if (field.type != DataType::kInt && field.type != DataType::kLong) return values;
    TAMP_ASSIGN(counts, Rescale(counts, step, step == kDay ? kDay : EpochStep{}, bad));
    return counts;
  }
  const TimeFormat& format = *field.time_format;
  // Straight to the column's step where that is finer than a millisecond, to keep those digits.
  if (const EpochStep own = format.step().value_or(EpochStep{}); own.denominator > 1 && own.numerator == 1) {
    TAMP_ASSIGN(counts, Rescale(counts, step, own, bad));
    return counts;
  }
  TAMP_ASSIGN(const TimesPtr times, step == kDay ? StartsOfDays(*counts, format) : Rescale(counts, step, {}, bad));
  return WriteTimes(times, field, bad);
}

// Nothing if the text is fine as it is.
Result<std::optional<std::string>> RespellText(std::string_view text, const FieldSpec& field,
                                               const TimeFormat& format) {
  const bool counts = HoldsCounts(field, format);
  if (text == field.default_null_value || (counts ? IsNumber(Trim(text)) : format.Read(text).ok())) return std::nullopt;
  const std::optional<Instant> time = format.ReadIso(text);
  if (!time) return Invalid("{} is not a time in the format {}", QuotedBytes(text), Printable(format.canonical()));
  std::string written =
      counts && format.kind() == TimeFormat::Kind::kTimestamp ? std::to_string(EpochMs(*time)) : format.Write(*time);
  const Result<Instant> kept = format.Read(written);
  if (!kept.ok() || *kept != *time || ParseIsoMicros(text).value_or(0) % 1000 != 0) {
    return Invalid("{} is more exact than the column's format {}", Quoted(text), Printable(format.canonical()));
  }
  return written;
}

Result<ArrayPtr> RespellEach(const ArrayPtr& values, const FieldSpec& field, const TimeFormat& format, BadValues& bad) {
  arrow::StringBuilder builder;
  bool changed = false;
  std::string scratch;
  std::string last_text;
  Result<std::optional<std::string>> last = RespellText(last_text, field, format);
  for (int64_t i = 0; i < values->length(); ++i) {
    if (values->IsNull(i)) {
      TAMP_TRY(FromArrow(builder.AppendNull()));
      continue;
    }
    if (const std::string_view text = TimeText(*values, i, scratch); text != last_text) {
      last_text = text;
      last = RespellText(text, field, format);
    }
    changed = changed || !last.ok() || last->has_value();
    if (!last.ok()) bad.push_back({i, last.status().message()});
    TAMP_TRY(FromArrow(last.ok() ? builder.Append(last->value_or(last_text)) : builder.AppendNull()));
  }
  return changed || arrow::is_floating(values->type_id()) ? FinishArray(builder) : values;
}

}  // namespace

Result<TimesPtr> ToEpochMs(const ArrayPtr& column, const FieldSpec& field, BadValues& bad) {
  const Type::type type = column->type_id();
  if (type == Type::TIMESTAMP) {
    TAMP_ASSIGN(const TimesPtr micros, Integers(column));
    return Rescale(micros, kMicrosecond, {}, bad);
  }
  TAMP_ASSIGN(const TimeFormat* format, UsableFormat(field).In("column " + Quoted(field.name)));
  if (const std::optional<EpochStep> step = format->step(); step && (type == Type::INT64 || type == Type::INT32)) {
    TAMP_ASSIGN(const TimesPtr counts, Integers(column));
    return Rescale(counts, *step, {}, bad);
  }
  const auto* coded = dynamic_cast<const arrow::DictionaryArray*>(column.get());
  if (coded == nullptr || coded->dictionary()->length() > coded->length()) return ReadEach(*column, *format, bad);
  BadValues bad_entries;
  TAMP_ASSIGN(const TimesPtr entries, ReadEach(*coded->dictionary(), *format, bad_entries));
  FindRowsUsing(*coded, bad_entries, bad);
  return AsTimes(TakeValues(entries, coded->indices()));
}

Result<TimesPtr> ToEpochMs(const ArrayPtr& column, const FieldSpec& field) {
  BadValues bad;
  TAMP_ASSIGN(TimesPtr times, ToEpochMs(column, field, bad));
  TAMP_TRY(FirstProblem(bad, field));
  return times;
}

Result<TimesPtr> ToEpochNanos(const ArrayPtr& column, const FieldSpec& field) {
  TAMP_ASSIGN(TimesPtr counts, ToEpochMs(column, field));
  EpochStep step =
      column->type_id() == Type::TIMESTAMP ? kMicrosecond : field.time_format->step().value_or(EpochStep{});
  if (step.denominator == 1) {
    step = {};
  } else {
    const bool integers = column->type_id() == Type::TIMESTAMP || arrow::is_integer(column->type_id());
    const Result<TimesPtr> own = integers ? Integers(column) : AsTimes(CastArray(column, arrow::int64()));
    // Text such as "12.5" counts by its whole milliseconds.
    std::tie(counts, step) = own.ok() ? std::pair(*own, step) : std::pair(counts, EpochStep{});
  }
  arrow::Int64Builder builder;
  TAMP_TRY(FromArrow(builder.Reserve(counts->length())));
  const int64_t nanos_per_count = step.numerator * (1'000'000 / step.denominator);
  for (const std::optional<int64_t> count : *counts) {
    if (count) {
      builder.UnsafeAppend(
          static_cast<int64_t>(std::clamp<__int128>(__int128{*count} * nanos_per_count, INT64_MIN, INT64_MAX)));
    } else {
      builder.UnsafeAppendNull();
    }
  }
  return AsTimes(FinishArray(builder));
}

Result<ArrayPtr> FromEpochMs(const TimesPtr& times, const FieldSpec& field) {
  BadValues bad;
  Result<ArrayPtr> column =
      field.type == DataType::kTimestamp ? AsTimestamps(times, {}, bad) : WriteTimes(times, field, bad);
  if (column.ok()) column = ConvertValues(*column, field, bad);
  TAMP_TRY(FirstProblem(bad, field));
  return std::move(column).In("column " + Quoted(field.name));
}

std::optional<TimeRange> RangeOf(const arrow::Int64Array& times) {
  const auto bounds = BoundsOf<int64_t>(times);
  if (!bounds) return std::nullopt;
  return TimeRange{FromEpochMs(bounds->min), FromEpochMs(bounds->max)};
}

void Widen(std::optional<TimeRange>& range, const std::optional<TimeRange>& more) {
  if (!more) return;
  range = range ? TimeRange{std::min(range->start, more->start), std::max(range->end, more->end)} : more;
}

Result<ArrayPtr> RespellTimes(const ArrayPtr& values, const FieldSpec& field, BadValues& bad) {
  if (const std::optional<EpochStep> step = StepOf(*values->type())) return RespellTemporal(values, *step, field, bad);
  if (field.type == DataType::kTimestamp) {
    const bool integers = values->type_id() == Type::INT64;
    return integers ? AsTimestamps(std::static_pointer_cast<arrow::Int64Array>(values), {}, bad) : values;
  }
  if (!field.time_format) return values;
  const TimeFormat& format = *field.time_format;
  if (HoldsCounts(field, format) && arrow::is_numeric(values->type_id())) return values;
  return RespellEach(values, field, format, bad);
}

}  // namespace tamp
