#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/status.h"

namespace tamp {

using Millis = std::chrono::milliseconds;
using Instant = std::chrono::sys_time<Millis>;

constexpr Instant FromEpochMs(int64_t ms) { return Instant(Millis(ms)); }
constexpr int64_t EpochMs(Instant time) { return time.time_since_epoch().count(); }

// Rounds towards the past, before 1970 too. `step` is positive.
constexpr int64_t FloorTo(int64_t value, int64_t step) {
  const int64_t remainder = value % step;
  return value - (remainder < 0 ? remainder + step : remainder);
}
constexpr Instant FloorTo(Instant time, Millis step) { return FromEpochMs(FloorTo(EpochMs(time), step.count())); }

// For the edges of the program. Logic is handed the time.
Instant WallClock();

// Reads `[<n>d][<n>h][<n>m][<n>s]` in any case. Each n is a signed 32-bit integer, and the empty text is 0.
Result<Millis> ParsePeriod(std::string_view text);
std::string FormatPeriod(Millis period);

// 2026-03-01T00:00:00.000Z
std::string FormatIso(Instant time);

}  // namespace tamp
