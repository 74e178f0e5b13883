#include "common/health/providers.h"
#include "common/http/web_url.h"
#include "tests/unit/http/loopback.h"

namespace tamp::health {
namespace {

using test::FailsWith;

TEST(HealthUrlsTest, TakesAListOfHttpAndHttpsUrls) {
  EXPECT_THAT(test::Must(ParseHealthUrls(" https://b/x?to=a@b, http://a:8099,,http://a:8099")),
              testing::ElementsAre("http://a:8099", "https://b/x?to=a@b"));
  EXPECT_THAT(test::Must(ParseHealthUrls("")), testing::IsEmpty());
}

TEST(HealthUrlsTest, QuotesTheUrlThatItRefuses) {
  for (const std::string url : {"a:8099/health", "ftp://a", "http://", "http://:80", "http://a:0", "http://a:65536",
                                "http://a:", "http://a:+1", "http://[::1", "http://[::1]x1", "http://a/b c"}) {
    EXPECT_THAT(ParseHealthUrls("http://good," + url), FailsWith(Code::kInvalid, "'" + url + "'"));
  }
  EXPECT_THAT(ParseHealthUrls("http://a/\r\nX:1"), FailsWith(Code::kInvalid, "\\x0d\\x0a"));
}

TEST(HealthUrlsTest, RefusesAPasswordWithoutRepeatingIt) {
  EXPECT_THAT(ParseHealthUrls("http://me:secret@a/"), FailsWith(Code::kInvalid, "user name or password"));
  for (const char* list : {"http://me:secret@a/", "me:secret@a", "http://me:secret/1@a", "http://me:secret,1@a"}) {
    EXPECT_THAT(ParseHealthUrls(list).status().message(),
                testing::AllOf(testing::HasSubstr("***"), testing::Not(testing::HasSubstr("secret"))));
  }
}

TEST(WebUrlTest, SplitsAUrl) {
  const auto parts = [](std::string_view text) {
    const http::WebUrl url = test::Must(http::ParseWebUrl(text));
    return fmt::format("{} {} {} {}", url.tls, url.host, url.port, url.target);
  };
  EXPECT_EQ(parts("HTTPS://a"), "true a 443 /");
  EXPECT_EQ(parts("http://a?b=/c#d"), "false a 80 /?b=/c");
  EXPECT_EQ(parts("http://[::1]:81/b"), "false ::1 81 /b");
}

class CheckUrlTest : public http::LoopbackTest {
 protected:
  Status Check(std::string_view path, Millis deadline = std::chrono::seconds(30), std::string_view scheme = "http") {
    return CheckUrl(fmt::format("{}://127.0.0.1:{}{}", scheme, server_->port(), path), deadline);
  }
};

TEST_F(CheckUrlTest, WantsA2xxReply) {
  EXPECT_THAT(Check("/hello?name=a"), test::IsOk());
  EXPECT_THAT(Check("/missing"), FailsWith(Code::kUnavailable, "status 404"));
  EXPECT_THAT(Check("/hello", Millis(300), "https"), FailsWith(Code::kUnavailable, ""));
}

TEST_F(CheckUrlTest, GivesUpOnASilentServer) {
  router_.Add({"GET", "/silent", "A route", {}}, [this](const http::Request&) {
    released_.Wait();
    return http::TextResponse("late");
  });
  EXPECT_THAT(Check("/silent", Millis(100)), FailsWith(Code::kUnavailable, "no answer within 100 ms"));
}

}  // namespace
}  // namespace tamp::health
