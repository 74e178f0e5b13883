#include "common/http/access.h"

#include "common/http/socket.h"
#include "tests/support/results.h"

namespace tamp::http {
namespace {

using test::FailsWith;
using test::Must;

int StatusUnder(const AccessRules& rules, const StringMap& headers, Role needed = Role::kAdmin) {
  return Refusal(rules, {.headers = headers}, needed).value_or(Response()).status;
}

TEST(TokensTest, KnowsATokenInEachWayThatClientsSendIt) {
  const Tokens tokens = Must(Tokens::Parse("\xEF\xBB\xBF# ours\r\n\r\nADMIN\troot-token \r\nread viewer:password"));
  EXPECT_EQ(tokens.RoleOf("Bearer root-token"), Role::kAdmin);
  EXPECT_EQ(tokens.RoleOf("bearer  viewer:password"), Role::kRead);
  EXPECT_EQ(tokens.RoleOf("Basic dmlld2VyOnBhc3N3b3Jk"), Role::kRead);
  EXPECT_EQ(tokens.RoleOf("Basic YW5uOnJvb3QtdG9rZW4="), Role::kAdmin) << "ann:root-token";
  EXPECT_EQ(tokens.RoleOf("Basic YW5uOnJvb3QtdG9rZW4"), Role::kAdmin);
  for (const char* wrong : {"", "Bearer", "Bearer root-toke", "Bearer root-tokens", "Bearer password", "root-token",
                            "Basic root-token", "Basic =", "Basic A", "Digest root-token"}) {
    EXPECT_EQ(tokens.RoleOf(wrong), Role::kNone) << wrong;
  }
}

TEST(TokensTest, RefusesABadFileByLineAndRepeatsNoneOfIt) {
  for (const char* line : {"hunter22", "owner hunter22", "admin hunter", "admin hunter22 # ann", "admin long-enough"}) {
    const Status status = Tokens::Parse(std::string("read long-enough\n") + line).status();
    EXPECT_THAT(status, FailsWith(Code::kInvalid, "line 2")) << line;
    EXPECT_THAT(status.message(), testing::Not(testing::HasSubstr("hunter")));
  }
  EXPECT_THAT(Tokens::Parse("# nobody\n"), FailsWith(Code::kInvalid, "no token"));
}

TEST(AccessTest, WithoutTokensOnlyItsOwnPagesAndNamesChangeAnything) {
  const AccessRules rules{.own_hosts = {"tamp.internal"}};
  for (const std::string host : {"localhost:9000", "127.0.0.1", "[::1]:9000", "TAMP.internal:80"}) {
    EXPECT_EQ(StatusUnder(rules, {{"host", host}}), 200) << host;
    EXPECT_EQ(StatusUnder(rules, {{"host", host}, {"origin", "http://" + host}}), 200) << host;
  }
  for (const StringMap& headers :
       std::vector<StringMap>{{{"host", "other.example"}},
                              {{"host", "127.0.0.1.other.example"}, {"sec-fetch-site", "same-origin"}},
                              {{"host", "localhost:9000"}, {"origin", "http://localhost:9001"}},
                              {{"host", "localhost:9000"}, {"origin", "null"}},
                              {{"host", "localhost:9000"}, {"sec-fetch-site", "same-site"}}}) {
    EXPECT_EQ(StatusUnder(rules, headers), 403) << testing::PrintToString(headers);
    EXPECT_EQ(StatusUnder(rules, headers, Role::kRead), 200);
  }
}

TEST(AccessTest, ATokenStandsInForTheNameButNotForTheOrigin) {
  const AccessRules rules{.tokens = Must(Tokens::Parse("admin root-token"))};
  StringMap headers{{"host", "other.example"}, {"authorization", "Bearer root-token"}};
  EXPECT_EQ(StatusUnder(rules, headers), 200);
  headers["origin"] = "https://third.example";
  EXPECT_EQ(StatusUnder(rules, headers), 403);
}

TEST(AccessTest, KnowsLoopbackAddresses) {
  for (const char* host : {"127.0.0.1", "127.8.0.1", "localhost", "::1", "[::1]"})
    EXPECT_TRUE(IsLoopback(host)) << host;
  for (const char* host : {"0.0.0.0", "::", "192.0.2.1"}) EXPECT_FALSE(IsLoopback(host)) << host;
}

}  // namespace
}  // namespace tamp::http
