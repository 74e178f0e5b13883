#include "common/base/cron.h"

#include "common/base/text.h"
#include "tests/support/results.h"

namespace tamp::test {
namespace {

using testing::ElementsAre;

constexpr Instant kWednesday = FromEpochMs(1'772'618'820'000);  // 2026-03-04 10:07:00

std::vector<std::string> Firings(std::string_view expression, size_t count, Instant after = kWednesday) {
  const CronSchedule schedule = Must(CronSchedule::Parse(expression));
  std::vector<std::string> firings;
  for (auto next = schedule.NextAfter(after); next && firings.size() < count; next = schedule.NextAfter(*next)) {
    std::string text = FormatIso(*next).substr(0, 19);
    firings.push_back(text.ends_with("T00:00:00") ? text.substr(0, 10) : text);
  }
  return firings;
}

TEST(Cron, StepsListsAndWrappingRanges) {
  EXPECT_THAT(Firings("0 */10 * * * ?", 2), ElementsAre("2026-03-04T10:10:00", "2026-03-04T10:20:00"));
  EXPECT_THAT(Firings("0 5/20 * * * ?", 3),
              ElementsAre("2026-03-04T10:25:00", "2026-03-04T10:45:00", "2026-03-04T11:05:00"));
  EXPECT_THAT(Firings("0 0 22-2/2 * * ?", 4),
              ElementsAre("2026-03-04T22:00:00", "2026-03-05", "2026-03-05T02:00:00", "2026-03-05T22:00:00"));
  EXPECT_THAT(Firings(" 0 0 0 1\tnov-Jan,4  ? ", 4),
              ElementsAre("2026-04-01", "2026-11-01", "2026-12-01", "2027-01-01"));
  EXPECT_THAT(Firings("0 0 0 ? * SAT-MON", 4), ElementsAre("2026-03-07", "2026-03-08", "2026-03-09", "2026-03-14"));
}

TEST(Cron, FiresStrictlyAfterTheGivenTime) {
  EXPECT_THAT(Firings("* * * * * ?", 1), ElementsAre("2026-03-04T10:07:01"));
  EXPECT_THAT(Firings("* * * * * ?", 1, kWednesday - Millis(1)), ElementsAre("2026-03-04T10:07:00"));
  EXPECT_THAT(Firings("0 0 0 * * ?", 1, FromEpochMs(-5'000'000'000)), ElementsAre("1970-01-01"));
}

TEST(Cron, LastDaysAndNearestWeekdays) {
  EXPECT_THAT(Firings("0 0 0 L 2 ?", 2), ElementsAre("2027-02-28", "2028-02-29"));
  EXPECT_THAT(Firings("0 0 0 L-2 * ?", 2), ElementsAre("2026-03-29", "2026-04-28"));
  EXPECT_THAT(Firings("0 0 0 LW 5 ?", 1), ElementsAre("2026-05-29"));
  EXPECT_THAT(Firings("0 0 0 15W 3,4,8 ?", 3), ElementsAre("2026-03-16", "2026-04-15", "2026-08-14"));
  EXPECT_THAT(Firings("0 0 0 1W 8 ?", 1), ElementsAre("2026-08-03"));
  EXPECT_THAT(Firings("0 0 0 31W 4,5 ?", 1), ElementsAre("2026-05-29"));
}

TEST(Cron, QuartzWeekdaysStartAtOneForSunday) {
  EXPECT_THAT(Firings("0 0 0 ? * 1", 1), ElementsAre("2026-03-08"));
  EXPECT_THAT(Firings("0 0 0 ? * L", 1), ElementsAre("2026-03-07"));
  EXPECT_THAT(Firings("0 0 0 ? * 6L", 2), ElementsAre("2026-03-27", "2026-04-24"));
  EXPECT_THAT(Firings("0 0 0 ? * 6#3", 1), ElementsAre("2026-03-20"));
  EXPECT_THAT(Firings("0 0 0 ? * fri#5", 1), ElementsAre("2026-05-29"));
}

TEST(Cron, AScheduleCanRunOut) {
  EXPECT_THAT(Firings("0 0 0 1 1 ? 2020,2030-2031", 5), ElementsAre("2030-01-01", "2031-01-01"));
  EXPECT_THAT(Firings("0 0 0 30 2 ?", 1), ElementsAre());
}

TEST(Cron, UnixExpressions) {
  EXPECT_THAT(Firings("*/15 * * * *", 1), ElementsAre("2026-03-04T10:15:00"));
  for (const char* sunday : {"0 0 * * 0", "0 0 * * 7", "0 0 * * sun"}) {
    EXPECT_THAT(Firings(sunday, 2), ElementsAre("2026-03-08", "2026-03-15")) << sunday;
  }
  for (const char* weekend : {"0 0 * * 6-7", "0 0 * * SAT-SUN"}) {
    EXPECT_THAT(Firings(weekend, 3), ElementsAre("2026-03-07", "2026-03-08", "2026-03-14")) << weekend;
  }
  EXPECT_THAT(Firings("0 0 10 * 1", 3), ElementsAre("2026-03-09", "2026-03-10", "2026-03-16"));
  EXPECT_THAT(Firings("0 0 */2 * 1", 2), ElementsAre("2026-03-09", "2026-03-23"));
}

TEST(Cron, RefusalsNameTheField) {
  for (const auto& [expression, message] : StringMap{
           {"", "five fields"},
           {"@daily", "five fields"},
           {"0 0 0 * * ? * *", "five fields"},
           {"0 * * * * *", "exactly one"},
           {"0 * * ? * ?", "exactly one"},
           {"0 0 0 ? * 0", "day-of-week '0'"},
           {"0 */60 * * * ?", "minute step '60'"},
           {"0 0 */24 * * ?", "hour step '24'"},
           {"*/0 * * * * ?", "second step '0'"},
           {"0 1,,2 * * * ?", "minute ''"},
           {"0 0 0 1,L * ?", "day-of-month 'L'"},
           {"0 0 0 W * ?", "day-of-month"},
           {"0 0 0 ? * 6#6", "week of the month"},
           {"0 0 0 1 FOO ?", "month 'FOO'"},
           {"0 0 0 1 1 ? 2031-2030", "backwards"},
           {"* * * * ?", "day-of-week '?'"},
       }) {
    EXPECT_THAT(CronSchedule::Parse(expression), FailsWith(Code::kInvalid, message)) << expression;
  }
}

}  // namespace
}  // namespace tamp::test
