#include <gmock/gmock.h>

#include <set>

#include "common/stream/kafka.h"
#include "common/stream/kafka_failure.h"
#include "common/stream/kafka_settings.h"
#include "tests/support/results.h"

namespace tamp::stream {
namespace {

using test::FailsWith;
using test::Must;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Not;

constexpr const char* kPlainModule = "org.apache.kafka.common.security.plain.PlainLoginModule required ";

Result<StringMap> Translate(StringMap properties) {
  return ClientSettings({.address = "127.0.0.1:1", .properties = std::move(properties)});
}

void ExpectBecomes(const StringMap& given, const StringMap& expected) {
  EXPECT_THAT(Must(Translate(given)), IsSupersetOf(expected));
}

// Every value that it is given holds the word hunter2.
void ExpectRefused(const StringMap& given, const std::string& naming) {
  const Status status = CheckKafkaSettings({.properties = given});
  EXPECT_THAT(status, FailsWith(Code::kInvalid, naming));
  EXPECT_THAT(status.message(), Not(HasSubstr("hunter2")));
}

TEST(KafkaSettings, NeverResetCommitOrCreateAndVerifyHostNames) {
  ExpectBecomes({}, {{"auto.offset.reset", "error"},
                     {"enable.auto.commit", "false"},
                     {"allow.auto.create.topics", "false"},
                     {"isolation.level", "read_uncommitted"},
                     {"ssl.endpoint.identification.algorithm", "https"}});
}

TEST(KafkaSettings, PassLibrdkafkasNamesAndDropJavasTuning) {
  const StringMap own = {{"client.id", "mine"}, {"ssl.ca.location", "/no/such/file"}, {"fetch.min.bytes", "9"}};
  ExpectBecomes(own, own);
  EXPECT_EQ(Must(Translate({{"max.poll.records", "5"}, {"ssl.protocol", "TLS"}, {"enable.auto.commit", "FALSE"}})),
            Must(Translate({})));
}

TEST(KafkaSettings, ReadTheLoginFromJaas) {
  ExpectBecomes({{"sasl.mechanism", "PLAIN"},
                 {"sasl.jaas.config", kPlainModule + std::string(R"(password = "a \"b\"; c=\\" username='me' ;)")}},
                {{"sasl.username", "me"}, {"sasl.password", R"(a "b"; c=\)"}});
  ExpectBecomes({{"sasl.mechanisms", "SCRAM-SHA-512"},
                 {"sasl.jaas.config", "x.ScramLoginModule required\n username=me\n password=\"\";"}},
                {{"sasl.mechanism", "SCRAM-SHA-512"}, {"sasl.username", "me"}, {"sasl.password", ""}});
}

TEST(KafkaSettings, RefuseOtherJaasWithoutQuotingIt) {
  const std::string module = kPlainModule;
  for (const std::string& jaas :
       {std::string("hunter2"), module + "password=hunter2;", module + R"(username=me password="hunter2;)",
        module + "username=me password=a hunter2;", module + "username=me password=a; hunter2",
        module + "username=me password=a hunter2=b;",
        std::string("JndiLoginModule required username=me password=hunter2;")}) {
    ExpectRefused({{"sasl.mechanism", "PLAIN"}, {"sasl.jaas.config", jaas}}, "sasl.jaas.config");
  }
  const std::string good = module + "username=me password=hunter2;";
  ExpectRefused({{"sasl.jaas.config", good}}, "sasl.mechanism");
  ExpectRefused({{"sasl.jaas.config", good}, {"sasl.password", "hunter2"}}, "along with");
}

TEST(KafkaSettings, TranslateJavasStores) {
  ExpectBecomes({{"ssl.truststore.type", "PEM"},
                 {"ssl.truststore.location", "ca"},
                 {"ssl.keystore.type", "pem"},
                 {"ssl.keystore.location", "mine"},
                 {"ssl.endpoint.identification.algorithm", ""}},
                {{"ssl.ca.location", "ca"},
                 {"ssl.key.location", "mine"},
                 {"ssl.certificate.location", "mine"},
                 {"ssl.endpoint.identification.algorithm", "none"}});
  ExpectBecomes(
      {{"ssl.truststore.certificates", "a"}, {"ssl.keystore.key", "b"}, {"ssl.keystore.certificate.chain", "c"}},
      {{"ssl.ca.pem", "a"}, {"ssl.key.pem", "b"}, {"ssl.certificate.pem", "c"}});
  ExpectBecomes({{"ssl.keystore.type", "PKCS12"}, {"ssl.keystore.location", "mine"}, {"ssl.keystore.password", "p"}},
                {{"ssl.keystore.location", "mine"}, {"ssl.keystore.password", "p"}});
}

TEST(KafkaSettings, RefuseJksWithTheWayToConvertIt) {
  ExpectRefused({{"ssl.truststore.location", "hunter2.jks"}}, "keytool -list -rfc");
  ExpectRefused({{"ssl.truststore.location", "hunter2.p12"}}, "keytool -list -rfc");
  ExpectRefused({{"ssl.keystore.location", "hunter2"}, {"ssl.keystore.type", "JKS"}}, "keytool -importkeystore");
}

TEST(KafkaSettings, RefuseByNameWhatRunsCodeOrDefeatsExactlyOnce) {
  for (const std::string key :
       {"sasl.kerberos.kinit.cmd", "sasl.kerberos.min.time.before.relogin", "plugin.library.paths",
        "ssl.engine.location", "ssl.providers", "interceptor.classes", "group.id", "bootstrap.servers",
        "metadata.broker.list", "topic.auto.offset.reset", "enable.auto.commit", "auto.commit.enable", "debug"}) {
    ExpectRefused({{key, "hunter2"}}, "'" + key + "' is not allowed");
  }
  ExpectRefused({{std::string("plugin.library.paths\0", 21), "hunter2"}}, "is not a setting");
}

TEST(KafkaSettings, RefuseUnknownKeysAndBadValues) {
  ExpectRefused({{"sasl.pasword", "hunter2"}}, "'sasl.pasword' is not a setting");
  ExpectRefused({{"security.protocol", "hunter2"}}, "'security.protocol' has a value");
}

TEST(KafkaFailure, ABrokerThatDiesOrFreezesDuringALoginHasNotRefusedIt) {
  const auto login = [](const char* text) { return ClassifyFailure(RD_KAFKA_RESP_ERR__AUTHENTICATION, text); };
  EXPECT_EQ(login("SASL authentication error: Authentication failed: Invalid username or password"), Failure::kRefused);
  EXPECT_EQ(login("SASL authentication error: Local: Broker transport failure"), Failure::kBroken);
  EXPECT_EQ(login("SASL PLAIN mechanism handshake failed: Local: Timed out"), Failure::kBroken);
  EXPECT_EQ(ClassifyFailure(RD_KAFKA_RESP_ERR__SSL, "SSL handshake failed: Disconnected"), Failure::kHungUp);
  const auto cut_in = [](const std::string& state) {
    return ClassifyFailure(
        RD_KAFKA_RESP_ERR__TRANSPORT,
        "ssl://b:1/bootstrap: SSL routines::unexpected eof while reading (after 1ms in state " + state + ")");
  };
  EXPECT_EQ(cut_in("SSL_HANDSHAKE"), Failure::kHungUp);
  EXPECT_EQ(cut_in("UP"), Failure::kBroken);
}

// Commits store it, so another value would make every topic look re-created.
TEST(Fingerprint, NeverChangesAndCoversTimeKeyAndValue) {
  const auto of = [](int64_t ms, std::optional<std::string_view> key, std::optional<std::string_view> value) {
    return Fingerprint({.time = FromEpochMs(ms), .key = key, .value = value});
  };
  EXPECT_EQ(of(1, "k", "v"), 15735878217053757264U);
  const std::set<uint64_t> all = {of(1, "k", "v"), of(2, "k", "v"), of(1, "v", "k"), of(1, "", "kv"),
                                  of(1, {}, "kv"), of(1, "k", ""),  of(1, "k", {})};
  EXPECT_EQ(all.size(), 7U);
}

}  // namespace
}  // namespace tamp::stream
