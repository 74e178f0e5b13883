#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/status.h"
#include "common/base/time.h"

namespace tamp {

// A time is valid from 1971-01-01 to 2071-01-01 UTC, both included. Anything else is most likely a wrong unit.
inline constexpr Instant kEarliestValidTime = FromEpochMs(31'536'000'000);
inline constexpr Instant kLatestValidTime = FromEpochMs(3'187'296'000'000);
constexpr bool IsValidTime(Instant time) { return time >= kEarliestValidTime && time <= kLatestValidTime; }

// NANOSECONDS to DAYS, in upper case.
Result<std::chrono::nanoseconds> ParseTimeUnit(std::string_view name);

// An ISO-8601 date with an optional time and offset, as epoch microseconds. A space may stand for the T, and a time
// without an offset is UTC.
std::optional<int64_t> ParseIsoMicros(std::string_view text);

// The length of one step of an epoch format: `numerator / denominator` milliseconds, in lowest terms.
struct EpochStep {
  int64_t numerator = 1;
  int64_t denominator = 1;

  // Both round towards the past, and give nothing on overflow.
  std::optional<int64_t> ToMs(int64_t steps) const;
  std::optional<int64_t> FromMs(int64_t ms) const;

  bool operator==(const EpochStep&) const = default;
};

// How a date-time column writes an instant: the `format` of its field spec, in colon or pipe form.
class TimeFormat {
 public:
  enum class Kind : uint8_t { kEpoch, kTimestamp, kPattern };

  static Result<TimeFormat> Parse(std::string_view format);

  Kind kind() const;
  // The same text for every spelling of one format, so two formats are equal when these are.
  const std::string& canonical() const;
  // What a number in the column counts: milliseconds for TIMESTAMP. Nothing for patterns, nor for WEEKS, MONTHS and
  // YEARS, which schemas may name but which stand for no instant: those cannot be read or written.
  std::optional<EpochStep> step() const;
  // Midnight of a calendar day, counted from 1970-01-01, in the format's zone.
  Instant StartOfDay(int32_t day) const;

  // A value of the column, as text, to the instant that it stands for; and back, dropping what the format cannot hold.
  Result<Instant> Read(std::string_view value) const;
  std::string Write(Instant time) const;
  // The earliest time from `from` to `until` that Write does not cut back to before `from`; `until` if there is none.
  Instant FirstWritable(Instant from, Instant until) const;
  // ISO-8601 text, whatever the format. Without an offset it is in the format's zone.
  std::optional<Instant> ReadIso(std::string_view text) const;

 private:
  struct Spec;
  explicit TimeFormat(std::shared_ptr<const Spec> spec) : spec_(std::move(spec)) {}

  std::shared_ptr<const Spec> spec_;
};

}  // namespace tamp
