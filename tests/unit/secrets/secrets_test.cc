#include "controller/secrets.h"

#include "common/base/json.h"
#include "tests/support/results.h"

namespace tamp::controller {
namespace {

using test::FailsWith;
using test::Must;

TEST(SecretsTest, MasksValuesOfAnyShapeButNotColumnsOrVariables) {
  const Json config = Must(ParseJson(R"({"credentials": {"key": "a"}, "list": [{"PASSWORD": ["b"], "api_key": 7}],
      "x.secret": "${NAME:c}", "y.secret": "${NAME}", "partialUpsertStrategies": {"password": "OVERWRITE"}})"));
  Json shown = Masked(config);
  EXPECT_EQ(shown, Must(ParseJson(R"({"credentials": "*****", "list": [{"PASSWORD": "*****", "api_key": "*****"}],
      "x.secret": "*****", "y.secret": "${NAME}", "partialUpsertStrategies": {"password": "OVERWRITE"}})")));
  Must(Unmask(shown, config));
  EXPECT_EQ(shown, config);
}

TEST(SecretsTest, ARegistryUrlIsMaskedIfItHoldsALogin) {
  const Json config = Must(ParseJson(R"({"a.schema.registry.rest.url": "http://a,http://u:p@b",
      "b.schema.registry.rest.url": "http://a", "schema.registry.basic.auth.user.info": "u:p"})"));
  Json shown = Masked(config);
  EXPECT_EQ(shown, Must(ParseJson(R"({"a.schema.registry.rest.url": "*****",
      "b.schema.registry.rest.url": "http://a", "schema.registry.basic.auth.user.info": "*****"})")));
  Must(Unmask(shown, config));
  EXPECT_EQ(shown, config);
}

TEST(SecretsTest, APasswordStaysWithItsOwnBrokers) {
  const Json stored =
      Must(ParseJson(R"([{"broker.list": "a", "password": "for a"}, {"broker.list": "b", "password": "for b"}])"));
  Json edited = Must(ParseJson(R"([{"broker.list": "b", "password": "*****", "more": "1"}])"));
  Must(Unmask(edited, stored));
  EXPECT_EQ(edited[0]["password"], "for b");

  edited = Must(ParseJson(R"([{"broker.list": "c", "password": "*****"}])"));
  EXPECT_THAT(Unmask(edited, stored), FailsWith(Code::kInvalid, "give the secret itself"));
}

}  // namespace
}  // namespace tamp::controller
