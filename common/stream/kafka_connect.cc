#include "common/stream/kafka_connect.h"

namespace tamp::stream {
namespace {

constexpr Millis kWaitSlice{5};
constexpr Millis kRefusalGrace{300};
constexpr Millis kWarmPatience{1000};

// None if a broker has answered.
Result<std::optional<Trouble>> TryNewClient(Lease& lease, const std::string& topic, Deadline deadline) {
  TAMP_TRY(lease.Renew());
  while (!lease->AwaitFirstAnswer(kWaitSlice)) {
    const Trouble& trouble = lease->CheckTrouble();
    // Another broker of the list may yet take the client, but a frozen one must not use up the time.
    if (trouble.worst >= Failure::kWantsSasl && deadline.left() > kRefusalGrace) {
      deadline = Deadline(kRefusalGrace);
    }
    if ((trouble.all_down && trouble.worst != Failure::kNone) || deadline.passed()) return trouble;
    // Each request that finds no connection makes librdkafka try one more broker.
    if (!topic.empty() && lease->AskLayout(topic, kWaitSlice).ok()) break;
  }
  lease->ForgetTrouble();
  return std::nullopt;
}

// Whether Kafka answers with TLS turned the other way. No credentials are sent.
bool SpeaksOtherProtocol(const Lease& failed, const Deadline& deadline) {
  const bool used_tls = ToLower(Lookup(failed.settings(), "security.protocol").value_or("")).ends_with("ssl");
  Lease other(failed.pool(), {{"bootstrap.servers", failed.settings().at("bootstrap.servers")},
                              {"security.protocol", used_tls ? "plaintext" : "ssl"},
                              {"enable.sparse.connections", "false"}});
  const Result<std::optional<Trouble>> trouble = TryNewClient(other, "", deadline);
  return trouble.ok() && trouble->value_or(Trouble{Failure::kRefused}).worst >= Failure::kWantsSasl;
}

Status Refusal(const std::string& cause) {
  // Before 2.6.1, librdkafka sends its SCRAM nonce twice, which Kafka 4 takes for a wrong password.
  const bool may_be_nonce =
      rd_kafka_version() < 0x02060100 && cause.find("credentials with SASL mechanism SCRAM") != std::string::npos;
  return Invalid("no connection is accepted: {}{}", cause,
                 may_be_nonce ? " (with Kafka 4, SCRAM also needs librdkafka 2.6.1 or later)" : "");
}

}  // namespace

Status Connect(Lease& lease, const std::string& topic, const Deadline& deadline) {
  TAMP_ASSIGN(std::optional<Trouble> trouble, TryNewClient(lease, topic, deadline));
  // A broker that dies at that moment looks the same, but only once.
  if (trouble && (trouble->worst == Failure::kWantsSasl || trouble->worst == Failure::kHungUp) && !deadline.passed()) {
    TAMP_ASSIGN(trouble, TryNewClient(lease, topic, deadline));
  }
  if (!trouble) return {};
  if (trouble->worst >= Failure::kWantsSasl) return Refusal(trouble->text);
  if (trouble->worst == Failure::kHungUp && SpeaksOtherProtocol(lease, deadline)) {
    return Invalid("security.protocol does not match the broker's listener: {}", trouble->text);
  }
  if (trouble->text.empty()) return Unavailable("no broker answers in time");
  return Unavailable("no broker answers: {}", trouble->text);
}

Result<TopicLayout> FetchLayout(Lease& lease, const std::string& topic, const Deadline& deadline) {
  if (lease) {
    Result<TopicLayout> layout = lease->AskLayout(topic, std::min(deadline.left() / 3, kWarmPatience));
    if (layout.status().code() != Code::kUnavailable) return layout;
  }
  // The old client may keep asking a frozen broker. A new one asks only those that have just greeted it.
  while (true) {
    TAMP_TRY(Connect(lease, topic, deadline));
    Result<TopicLayout> layout = lease->AskLayout(topic, std::max(deadline.left() / 2, kWarmPatience / 4));
    if (layout.status().code() != Code::kUnavailable) return layout;
    if (deadline.passed()) return std::move(layout).In("no broker answers");
  }
}

}  // namespace tamp::stream
