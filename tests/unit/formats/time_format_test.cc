#include "common/model/time_format.h"

#include "tests/support/results.h"

namespace tamp::test {
namespace {

constexpr int64_t kNoon = 1'709'208'000'000;  // 2024-02-29T12:00:00Z
constexpr int64_t kHour = 3'600'000;

struct Spelling {
  const char* format;
  const char* text;
  int64_t ms;
};

TimeFormat Format(std::string_view format) { return Must(TimeFormat::Parse(format)); }

TEST(TimeFormatTest, ReadsWhatItWrites) {
  for (const auto& [format, text, ms] : std::vector<Spelling>{
           {"EPOCH", "1709208000000", kNoon},
           {"1:SECONDS:EPOCH", "1709208000", kNoon},
           {"EPOCH|MINUTES|5", "5697360", kNoon},
           {"1:NANOSECONDS:EPOCH", "1709208000000000000", kNoon},
           {"EPOCH|DAYS", "-1", -24 * kHour},
           {"TIMESTAMP", "2024-02-29 12:00:00.007", kNoon + 7},
           {"1:DAYS:SIMPLE_DATE_FORMAT:yyyyMMdd", "20240229", kNoon - 12 * kHour},
           {"1:HOURS:SIMPLE_DATE_FORMAT:yyyy-MM-dd HH:mm tz(Asia/Tokyo)", "2024-02-29 21:00", kNoon},
           {"SIMPLE_DATE_FORMAT|yyyy-MM-dd|America/New_York", "2024-02-29", kNoon - 7 * kHour},
           {"SIMPLE_DATE_FORMAT|yyyy-MM-dd'T'HH:mm:ss.SSSZ|GMT+05:30", "2024-02-29T17:30:00.250+0530", kNoon + 250},
           {"SIMPLE_DATE_FORMAT|EEE yy MMMM d h 'o''clock' a", "Thu 24 February 29 12 o'clock PM", kNoon},
           {"SIMPLE_DATE_FORMAT|yyyyDDDkk", "202406024", kNoon - 12 * kHour},
           {"1:DAYS:SIMPLE_DATE_FORMAT", "2024-02-29T12:00:00.000+00:00", kNoon},
       }) {
    EXPECT_EQ(EpochMs(Must(Format(format).Read(text))), ms) << format;
    EXPECT_EQ(Format(format).Write(FromEpochMs(ms)), text) << format;
  }
}

TEST(TimeFormatTest, ReadsOtherSpellings) {
  for (const auto& [format, text, ms] : std::vector<Spelling>{
           {"EPOCH|SECONDS", "1709208000.9", kNoon},
           {"EPOCH|SECONDS", "1.709208e9", kNoon},
           {"TIMESTAMP", "1709208000000", kNoon},
           {"TIMESTAMP", "2024-02-29 12:00:00", kNoon},
           {"TIMESTAMP", "2024-02-29T07:00:00.000999-05:00", kNoon},
           {"SIMPLE_DATE_FORMAT", "2024-02-29", kNoon - 12 * kHour},
           {"SIMPLE_DATE_FORMAT|yyyy-MM-dd'T'HH:mm:ssZ", "2024-02-29T12:00:00Z", kNoon},
           // Clocks there went from 23:59 to 01:00 on that day.
           {"SIMPLE_DATE_FORMAT|yyyy-MM-dd|America/Sao_Paulo", "2018-11-04", 1'541'300'400'000},
       }) {
    EXPECT_EQ(EpochMs(Must(Format(format).Read(text))), ms) << format << " " << text;
  }
}

TEST(TimeFormatTest, WritingRoundsTowardsThePast) {
  EXPECT_EQ(Format("EPOCH|HOURS").Write(FromEpochMs(2 * kHour - 1)), "1");
  EXPECT_EQ(Format("EPOCH|HOURS").Write(FromEpochMs(-1)), "-1");
}

TEST(TimeFormatTest, RefusesValuesThatAreNoTime) {
  for (const char* text : {"20230229", "20241301", "2024011", "202401011", "", "yesterday"}) {
    EXPECT_THAT(Format("SIMPLE_DATE_FORMAT|yyyyMMdd").Read(text), FailsWith(Code::kInvalid, "yyyyMMdd")) << text;
  }
  EXPECT_THAT(Format("EPOCH|DAYS").Read("9223372036854775807"), FailsWith(Code::kInvalid, "is not a time"));
  EXPECT_THAT(Format("TIMESTAMP").Read("2024-02-29 24:30:00"), FailsWith(Code::kInvalid, "is not a time"));
  EXPECT_THAT(Format("1:WEEKS:EPOCH").Read("1"), FailsWith(Code::kInvalid, "WEEKS"));
}

TEST(TimeFormatTest, RefusesBadFormats) {
  for (const auto& [format, message] : std::vector<std::pair<const char*, const char*>>{
           {"SIMPLE_DATE_FORMAT|MM/dd/yyyy", "sort like time"},
           {"SIMPLE_DATE_FORMAT|yyyy-MM-DD", "write dd"},
           {"SIMPLE_DATE_FORMAT|yyyy-MM-dd hh:mm", "write HH"},
           {"SIMPLE_DATE_FORMAT|yyyy|Mars/Olympus", "Mars/Olympus"},
           {"SIMPLE_DATE_FORMAT|yyyy|localtime", "is unknown"},
           {"SIMPLE_DATE_FORMAT|yyyy-ww", "'ww'"},
           {"SIMPLE_DATE_FORMAT|yyyy'T", "never closed"},
           {"0:DAYS:EPOCH", "positive"},
           {"1:days:EPOCH", "not a time unit"},
           {"1:DAYS", "size:unit:kind"},
           {"", "its kind"},
       }) {
    EXPECT_THAT(TimeFormat::Parse(format), FailsWith(Code::kInvalid, message)) << format;
  }
}

TEST(TimeFormatTest, SpellingsOfOneFormatAreEqual) {
  EXPECT_EQ(Format("60:SECONDS:EPOCH").canonical(), Format("EPOCH|MINUTES").canonical());
  EXPECT_EQ(Format("1:DAYS:SIMPLE_DATE_FORMAT:yyyy tz(GMT)").canonical(),
            Format("SIMPLE_DATE_FORMAT|yyyy").canonical());
  EXPECT_NE(Format("SIMPLE_DATE_FORMAT|yyyy|GMT+1").canonical(), Format("SIMPLE_DATE_FORMAT|yyyy|GMT-1").canonical());
}

}  // namespace
}  // namespace tamp::test
