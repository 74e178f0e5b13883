#include "common/base/text.h"

#include "common/base/json.h"
#include "tests/support/results.h"

namespace tamp::test {
namespace {

TEST(TextTest, SizesArePowersOf1024) {
  EXPECT_EQ(Must(ParseSize("512")), 512);
  EXPECT_EQ(Must(ParseSize("1.5k")), 1536);
  EXPECT_EQ(Must(ParseSize("2GB")), int64_t{2} << 30);
  for (const char* text : {"", "G", "-1M", "1X", "1e3", "nan", "99999P"}) EXPECT_FALSE(ParseSize(text).ok()) << text;
}

TEST(TextTest, UsersTextCannotBreakALineOrAPath) {
  EXPECT_EQ(Quoted("a\nb\x1b"), R"('a\x0ab\x1b')");
  EXPECT_EQ(FileNamePart("../x y"), "t___x_y");
  EXPECT_EQ(Prefix("aé", 2), "a");
}

TEST(TextTest, PercentEncodingRoundTrips) {
  EXPECT_EQ(PercentEncode("a/é %"), "a%2F%C3%A9%20%25");
  EXPECT_EQ(PercentDecode("a%2F%C3%A9%20%25"), "a/é %");
  for (const char* text : {"%", "%2", "%zz", "%-1"}) EXPECT_FALSE(PercentDecode(text)) << text;
}

TEST(JsonTest, ErrorsSayWhere) {
  EXPECT_THAT(ParseJson("{\n\"a\": }"), FailsWith(Code::kInvalid, "line 2"));
  EXPECT_THAT(ParseJson(std::string(100'000, '[')), FailsWith(Code::kInvalid, "levels deep"));
  EXPECT_THAT(ParseJsonObject("[]"), FailsWith(Code::kInvalid, "array"));
  EXPECT_THAT(ParseJsonObject("\xEF\xBB\xBF{\"a\": \"" + std::string(100, '[') + "\"}"), IsOk());
}

}  // namespace
}  // namespace tamp::test
