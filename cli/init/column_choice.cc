#include "cli/init/column_choice.h"

#include <array>

#include "cli/init/names.h"

namespace tamp::init {
namespace {

constexpr int32_t kMostDigits = 38;
constexpr int64_t kLargestExactDouble = int64_t{1} << 53;

struct EpochUnit {
  const char* name;
  int64_t nanos;
  bool needs_name;  // Counts of it are small, and look like any other number.
};
constexpr std::array<EpochUnit, 7> kEpochUnits{{{"NANOSECONDS", 1, false},
                                                {"MICROSECONDS", 1000, false},
                                                {"MILLISECONDS", 1'000'000, false},
                                                {"SECONDS", 1'000'000'000, false},
                                                {"MINUTES", 60'000'000'000, true},
                                                {"HOURS", 3'600'000'000'000, true},
                                                {"DAYS", 86'400'000'000'000, true}}};
// From 1980 on, the ranges of no two units overlap.
constexpr int64_t kEarliestEpochNanos = 315'532'800'000'000'000;
constexpr int64_t kLatestEpochNanos = EpochMs(kLatestValidTime) * 1'000'000;

int32_t DigitsOf(const Range& integers) {
  if (integers.min > integers.max) return 0;
  const auto digits = [](int64_t value) { return std::ssize(std::to_string(value)) - (value < 0 ? 1 : 0); };
  return static_cast<int32_t>(std::max(digits(integers.min), digits(integers.max)));
}

class Chooser {
 public:
  Chooser(const SurveyedColumn& surveyed, ColumnHints hints)
      : facts_(surveyed.facts), hints_(hints), kinds_(facts_.seen), column_{.name = surveyed.name} {
    if (facts_.unmarked_text && !kinds_.Only({Kind::kBytes})) kinds_.Add(Kind::kText);
    if (kinds_.empty()) kinds_ = facts_.declared;
  }

  Result<ChosenColumn> Choose() {
    if (kinds_.HasAny({Kind::kBytes, Kind::kUuid}) && !kinds_.Only({Kind::kUuid})) {
      if (!kinds_.Only({Kind::kBytes, Kind::kUuid})) return Clash("binary values", "values of another type");
      column_.multi_value = facts_.typed_lists || facts_.record_lists;
      column_.type = DataType::kBytes;
    } else if (kinds_.HasAny({Kind::kNested, Kind::kJsonText})) {
      if (facts_.single_values && facts_.typed_lists) return Clash("structs or maps", "both lists and single values");
      column_.type = facts_.single_values ? DataType::kString : DataType::kJson;
    } else {
      ChooseFlat();
    }
    return column_;
  }

 private:
  Status Clash(std::string_view some, std::string_view others) const {
    return Invalid("column {} holds {} in some places and {} in others, and no type holds them all",
                   Quoted(column_.name), some, others);
  }

  void Text(std::string_view reason) {
    column_.type = DataType::kString;
    column_.note = fmt::format("is STRING, as {}", reason);
  }

  void ChooseFlat() {
    // One cell in a thousand with a semicolon is no list.
    constexpr int64_t kRarestList = 20;
    const bool written_list =
        !facts_.looks_like_prose && facts_.written_lists * kRarestList >= std::max<int64_t>(1, facts_.filled_rows);
    column_.multi_value = facts_.typed_lists || facts_.record_lists || written_list;
    if (facts_.written_lists > 0 && !column_.multi_value) return;
    ChooseElement();
    if (column_.multi_value && facts_.written_lists > 0)
      column_.note = "has several values, as its cells look like lists";
  }

  void ChooseElement() {
    const bool numbers =
        kinds_.Only({Kind::kInt, Kind::kLong, Kind::kFloat, Kind::kDouble, Kind::kDecimal, Kind::kNumeral});
    const bool times = kinds_.Only({Kind::kDate, Kind::kTimestamp});
    const bool spelled = facts_.respelled || (kinds_.HasAny({Kind::kNumeral}) && facts_.typed_values > 0);
    if (kinds_.empty()) return Text("it has no values");
    if (facts_.respelled && column_.multi_value) return;
    if ((numbers || times) && facts_.by_convention && !hints_.conventions) {
      return Text("not every file shows how to read it: set recordReader.prop.decimalSeparator or dateOrder");
    }
    if ((numbers || times) && spelled && NamesCode(column_.name) && !hints_.is_time) {
      return Text("its name suggests a code, whose spelling may matter");
    }
    if (numbers) return ChooseNumber();
    if (times) return ChooseTime();
    if (kinds_.Only({Kind::kUuid})) {
      column_.type = DataType::kUuid;
    } else if (kinds_.Only({Kind::kBoolean})) {
      if (facts_.plain_booleans || (facts_.seen_true && facts_.seen_false)) column_.type = DataType::kBoolean;
    } else {
      ExplainText();
    }
  }

  void ExplainText() {
    if (!facts_.doubt.empty()) return Text(facts_.doubt);
    if (facts_.text_values > 0 && facts_.typed_values >= facts_.text_values) {
      return Text(fmt::format("it holds {}; if that means a missing value, set recordReader.prop.nullStringValue",
                              facts_.first_text));
    }
    if (facts_.unmarked_text) return Text("its bytes are all text");
    if (!kinds_.Only({Kind::kText}) && facts_.text_values == 0 && !facts_.written_times)
      Text("its values differ in type");
  }

  void ChooseNumber() {
    const int32_t whole = std::max(facts_.whole_digits, DigitsOf(facts_.integers));
    if (kinds_.Only({Kind::kInt, Kind::kLong})) {
      column_.type = kinds_.Only({Kind::kInt}) ? DataType::kInt : DataType::kLong;
      if (!column_.multi_value && (hints_.is_time || NamesTime(column_.name)) && TryCountedTime()) return;
    } else if (kinds_.Only({Kind::kFloat})) {
      column_.type = DataType::kFloat;
    } else if (!kinds_.HasAny({Kind::kDecimal}) && !facts_.beyond_double &&
               facts_.integers.Within(-kLargestExactDouble, kLargestExactDouble)) {
      column_.type = DataType::kDouble;
    } else if (!kinds_.HasAny({Kind::kFloat, Kind::kDouble}) && !facts_.non_finite &&
               whole + facts_.scale <= kMostDigits) {
      column_.type = DataType::kBigDecimal;
      column_.scale = facts_.scale;
      column_.precision = kMostDigits;
      if (!kinds_.Only({Kind::kDecimal})) column_.note = "is BIG_DECIMAL, as neither LONG nor DOUBLE keeps every digit";
    } else {
      return Text("no type of number keeps every digit");
    }
    if (!column_.multi_value && !facts_.from_folder && !NamesLabel(column_.name)) column_.kind = FieldKind::kMetric;
  }

  void DateTime(std::string format, std::string_view unit, Range micros) {
    column_.kind = FieldKind::kDateTime;
    column_.format = std::move(format);
    column_.granularity = fmt::format("1:{}", unit);
    column_.micros = micros;
  }

  bool TryCountedTime() {
    const Range& counts = facts_.integers;
    if (counts.min > counts.max) return false;
    if (facts_.compact_dates) {
      const auto micros = [](int64_t day) {
        return ParseIsoMicros(fmt::format("{}-{}-{}", day / 10'000, day / 100 % 100, day % 100)).value_or(0);
      };
      DateTime("1:DAYS:SIMPLE_DATE_FORMAT:yyyyMMdd", "DAYS", {micros(counts.min), micros(counts.max)});
      column_.note = "holds dates as yyyyMMdd";
      return true;
    }
    for (const EpochUnit& unit : kEpochUnits) {
      if (unit.needs_name && !hints_.is_time && !NamesEpoch(column_.name)) continue;
      if (!counts.Within(kEarliestEpochNanos / unit.nanos, kLatestEpochNanos / unit.nanos)) continue;
      DateTime(fmt::format("1:{}:EPOCH", unit.name), unit.name,
               {counts.min * unit.nanos / 1000, counts.max * unit.nanos / 1000});
      column_.note = fmt::format("counts {} since 1970, by the size of its values", ToLower(unit.name));
      return true;
    }
    return false;
  }

  void ChooseTime() {
    const bool stays_text = facts_.declared_text && !facts_.typed_times;
    if (kinds_.Only({Kind::kDate})) {
      if (!column_.multi_value) DateTime("1:DAYS:SIMPLE_DATE_FORMAT:yyyy-MM-dd", "DAYS", facts_.micros);
    } else if (!facts_.finer_than_micros && !stays_text) {
      column_.type = DataType::kTimestamp;
      if (!column_.multi_value) DateTime("1:MILLISECONDS:TIMESTAMP", "MILLISECONDS", facts_.micros);
      if (facts_.written_times) column_.note = "is stored in UTC, and a time with no offset is taken as UTC";
    } else if (!column_.multi_value && !facts_.typed_times) {
      DateTime("1:MILLISECONDS:TIMESTAMP", "MILLISECONDS", facts_.micros);
      if (!stays_text) Text("a TIMESTAMP would cut its nanoseconds");
    } else if (!column_.multi_value && !facts_.written_times &&
               facts_.micros.Within(INT64_MIN / 1000, INT64_MAX / 1000)) {
      column_.type = DataType::kLong;
      DateTime("1:NANOSECONDS:EPOCH", "NANOSECONDS", facts_.micros);
      column_.note = "counts nanoseconds since 1970, which a TIMESTAMP would cut";
    } else if (!stays_text) {
      Text("a TIMESTAMP would cut its nanoseconds");
    }
  }

  const ColumnFacts& facts_;
  ColumnHints hints_;
  Kinds kinds_;
  ChosenColumn column_;
};

}  // namespace

Result<ChosenColumn> ChooseColumn(const SurveyedColumn& surveyed, ColumnHints hints) {
  return Chooser(surveyed, hints).Choose();
}

}  // namespace tamp::init
