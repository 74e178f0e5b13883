#pragma once

#include <string>
#include <vector>

#include "common/base/text.h"
#include "common/base/time.h"
#include "common/model/table_state.h"

// A small table for tests of planning and of the control plane.
namespace tamp::test {

// A time in March 2026, UTC.
constexpr Instant March(int day, int hour = 0, int minute = 0) {
  return FromEpochMs(1'772'323'200'000) + std::chrono::days(day - 1) + std::chrono::hours(hour) +
         std::chrono::minutes(minute);
}

// The table `clicks` has the columns page (STRING), n (a LONG metric) and ts (epoch milliseconds).
Schema ClicksSchema(const std::vector<std::string>& primary_key = {});
// `patch` is a JSON merge patch for the config.
TableConfig ClicksConfig(const StringMap& merge_task, const std::string& patch = "{}");
DefinitionPtr ClicksTable(const StringMap& merge_task, const std::string& patch = "{}");
// A patch that sets the retention.
std::string RetentionOf(const std::string& value, const std::string& unit = "DAYS");

Segment SegmentOf(const std::string& name, Instant start, Instant end, int64_t rows = 10);

}  // namespace tamp::test
