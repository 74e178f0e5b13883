#include "common/base/time.h"

#include "tests/support/results.h"

namespace tamp::test {
namespace {

TEST(PeriodTest, ReadsUnitsInOrderAndInAnyCase) {
  const std::vector<std::pair<std::string, int64_t>> cases = {
      {"1d", 86'400'000}, {"1D", 86'400'000}, {"2h30m", 9'000'000}, {"2H30M", 9'000'000}, {"90m", 5'400'000},   {"", 0},
      {"1M", 60'000},     {"0d", 0},          {"-1s", -1000},       {"+1h", 3'600'000},   {"1d-2h", 79'200'000}};
  for (const auto& [text, ms] : cases) EXPECT_EQ(Must(ParsePeriod(text)).count(), ms) << text;
}

TEST(PeriodTest, RefusesEverythingElseAndQuotesIt) {
  for (const char* text :
       {"30m2h", "1d1d", "1d 2h", " 1d", "10", "1w", "1y", "500ms", "1.5h", "1day", "2147483648s", "d", "+-1s"}) {
    EXPECT_THAT(ParsePeriod(text), FailsWith(Code::kInvalid, text));
  }
}

TEST(PeriodTest, FormatsWhatItReads) {
  for (const char* text : {"1d", "7d12h", "1h30m5s", "0s"}) EXPECT_EQ(FormatPeriod(Must(ParsePeriod(text))), text);
}

TEST(TimeTest, FloorsTowardsThePastBefore1970) {
  EXPECT_EQ(FloorTo(25, 10), 20);
  EXPECT_EQ(FloorTo(-1, 10), -10);
  EXPECT_EQ(FloorTo(-10, 10), -10);
}

TEST(TimeTest, FormatsIsoInUtc) {
  EXPECT_EQ(FormatIso(FromEpochMs(1'772'323'200'007)), "2026-03-01T00:00:00.007Z");
  EXPECT_EQ(FormatIso(FromEpochMs(-1)), "1969-12-31T23:59:59.999Z");
}

}  // namespace
}  // namespace tamp::test
