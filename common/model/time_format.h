#pragma once

#include <cstdint>
#include <memory>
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

// How a date-time column writes an instant: the `format` of its field spec, in colon or pipe form.
class TimeFormat {
 public:
  enum class Kind : uint8_t { kEpoch, kTimestamp, kPattern };

  static Result<TimeFormat> Parse(std::string_view format);

  Kind kind() const;
  // The same text for every spelling of one format, so two formats are equal when these are.
  const std::string& canonical() const;

  // A value of the column, as text, to the instant that it stands for; and back, dropping what the format cannot hold.
  Result<Instant> Read(std::string_view value) const;
  std::string Write(Instant time) const;

 private:
  struct Spec;
  std::shared_ptr<const Spec> spec_;
};

}  // namespace tamp
