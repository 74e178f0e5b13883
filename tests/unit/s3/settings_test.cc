#include "common/s3/settings.h"

#include "common/s3/failures.h"
#include "common/s3/store.h"
#include "tests/support/results.h"

namespace tamp::s3 {
namespace {

using test::FailsWith;
using test::Must;

TEST(S3SettingsTest, MalformedStoresAreRefused) {
  for (const char* uri : {"s3://", "s3:///key", "s3://host:9000/bucket", "s3://b//key", "s3://b/a/../c", "s3://b/a b",
                          "s3://b/key?region=x", "gs://b/key"}) {
    EXPECT_EQ(OpenStore(uri, {}).status().code(), Code::kInvalid) << uri;
  }
}

TEST(S3SettingsTest, MinionsOwnSettingsWinOverTheLeaders) {
  const Settings leader{.endpoint = "http://[::1]:9000", .region = "far", .path_style = false, .ca_file = "/ca"};
  Settings minion{.region = "near"};
  EXPECT_EQ(Must(AdoptAnnounced(Announce("s3://b/p", leader), minion)), "s3://b/p");
  EXPECT_EQ(minion.endpoint, leader.endpoint);
  EXPECT_EQ(minion.region, "near");
  EXPECT_EQ(minion.path_style, false);
  EXPECT_EQ(minion.ca_file, "");
  EXPECT_EQ(Must(AdoptAnnounced(Announce("/why?", leader), minion)), "/why?");
}

TEST(S3FailuresTest, OnlyWhatMayPassIsAnOutage) {
  const auto explain = [](const std::string& name) {
    return Explain("When reading key 'AWS Error SLOW_DOWN': AWS Error " + name +
                       " during GetObject operation: Why (Request ID: 1)",
                   "read f", "here");
  };
  for (const char* name : {"SLOW_DOWN", "NETWORK_CONNECTION", "UNKNOWN (HTTP status 502)"}) {
    EXPECT_TRUE(IsOutage(explain(name))) << name;
  }
  for (const char* name : {"ACCESS_DENIED", "NO_SUCH_BUCKET", "UNKNOWN (HTTP status 301)"}) {
    EXPECT_FALSE(IsOutage(explain(name))) << name;
    EXPECT_THAT(explain(name), FailsWith(Code::kIo, fmt::format("cannot read f at here: {}: Why", name)));
  }
  EXPECT_EQ(explain("NO_SUCH_KEY").code(), Code::kNotFound);
}

}  // namespace
}  // namespace tamp::s3
