#include "common/stream/kafka_settings.h"

#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>

#include "common/stream/jaas.h"
#include "common/stream/kafka.h"

namespace tamp::stream {
namespace {

// Lists of keys, in which one that ends in * is a prefix.
constexpr std::string_view kRunsCode =
    "plugin.library.paths, interceptor*, ssl.engine*, ssl.providers, sasl.kerberos.kinit.cmd, sasl.kerberos.keytab,"
    "sasl.kerberos.min.time.before.relogin, sasl.login.class, sasl.login.callback.handler.class,"
    "sasl.client.callback.handler.class, security.providers, metric.reporters, config.providers*";
constexpr std::string_view kTampsOwn =
    "group.*, auto.offset.reset, auto.commit.*, enable.auto.*, offset.store.*, bootstrap.servers, metadata.broker.list,"
    "isolation.level, allow.auto.create.topics, enable.partition.eof, enable.sparse.connections, queued.*,"
    "reconnect.backoff.max.ms, socket.max.fails, api.version.request, broker.version.fallback, topic.blacklist,"
    "debug, log*, test.*, internal.*, builtin.features, enabled_events";
// Java's tuning, and its choices among things that OpenSSL negotiates.
constexpr std::string_view kIgnored =
    "max.poll.*, session.timeout.ms, heartbeat.interval.ms, request.timeout.ms, default.api.timeout.ms,"
    "fetch.max.wait.ms, receive.buffer.bytes, send.buffer.bytes, client.dns.lookup, key.deserializer,"
    "value.deserializer, partition.assignment.strategy, exclude.internal.topics, metrics.*, enable.metrics.push,"
    "retry.backoff.max.ms, socket.connection.setup.timeout.max.ms, ssl.protocol, ssl.enabled.protocols, ssl.provider,"
    "ssl.keymanager.algorithm, ssl.trustmanager.algorithm, ssl.secure.random.implementation, sasl.login.refresh.*";

bool IsAmong(std::string_view key, std::string_view list) {
  return std::ranges::any_of(SplitCommaList(list), [&](std::string_view entry) {
    return entry.ends_with('*') ? key.starts_with(entry.substr(0, entry.size() - 1)) : key == entry;
  });
}

// A config may repeat these, but not change them.
StringMap FixedSettings(const StreamCluster& cluster) {
  return {
      {"bootstrap.servers", cluster.address},
      {"isolation.level", cluster.read_committed ? "read_committed" : "read_uncommitted"},
      {"auto.offset.reset", "error"},
      {"enable.auto.commit", "false"},
      {"auto.commit.enable", "false"},
      {"enable.auto.offset.store", "false"},
      {"allow.auto.create.topics", "false"},
      {"enable.partition.eof", "true"},
      {"reconnect.backoff.max.ms", "1000"},
      // Otherwise librdkafka runs kinit through a shell, with the principal in its command line.
      {"sasl.kerberos.min.time.before.relogin", "0"},
  };
}

StringMap DefaultSettings(const StreamCluster& cluster) {
  const auto within_limits = [](Millis time) {
    return std::to_string(std::clamp(time, Millis(1000), Millis(300'000)).count());
  };
  return {
      {"client.id", "tamp"},
      {"ssl.endpoint.identification.algorithm", "https"},
      {"socket.connection.setup.timeout.ms", within_limits(cluster.connection_timeout)},
      {"socket.timeout.ms", within_limits(std::max(cluster.connection_timeout, cluster.fetch_timeout))},
      {"socket.keepalive.enable", "true"},
      {"socket.nagle.disable", "true"},
      // The end of a partition shows, and the connection is free for the next read, only when an empty fetch returns.
      {"fetch.wait.max.ms", "10"},
      {"fetch.error.backoff.ms", "100"},
      {"receive.message.max.bytes", std::to_string(256 << 20)},
      {"check.crcs", "true"},
  };
}

std::optional<std::string> Take(StringMap& settings, const std::string& key) {
  auto entry = settings.extract(key);
  if (entry.empty()) return std::nullopt;
  return std::move(entry.mapped());
}

void Rename(StringMap& settings, const std::string& from, const std::string& to) {
  if (const std::optional<std::string> value = Take(settings, from)) settings[to] = *value;
}

// PEM or PKCS12. Without a type, the file's name decides.
Result<std::string> TakeStoreType(StringMap& settings, const std::string& store) {
  const std::string location = ToLower(Lookup(settings, store + ".location").value_or(""));
  const bool is_pkcs12 = location.ends_with(".p12") || location.ends_with(".pfx");
  const bool is_pem = location.empty() || location.ends_with(".pem") || location.ends_with(".crt");
  const char* by_default = is_pkcs12 || (store == "ssl.keystore" && !is_pem) ? "PKCS12" : "PEM";
  std::string type = ToUpper(Take(settings, store + ".type").value_or(location.ends_with(".jks") ? "JKS" : by_default));
  if (store == "ssl.truststore" && type != "PEM" && !location.empty()) {
    return Invalid(
        "ssl.truststore.type: JKS and PKCS12 are not supported, only PEM. Convert the store with: "
        "keytool -list -rfc -keystore STORE > ca.pem");
  }
  if (type != "PEM" && type != "PKCS12" && !location.empty()) {
    return Invalid(
        "ssl.keystore.type: JKS is not supported, only PEM and PKCS12. Convert the store with: "
        "keytool -importkeystore -srckeystore STORE -destkeystore client.p12 -deststoretype PKCS12");
  }
  return type;
}

Status TranslateTls(StringMap& settings) {
  TAMP_TRY(TakeStoreType(settings, "ssl.truststore"));
  Rename(settings, "ssl.truststore.location", "ssl.ca.location");
  Rename(settings, "ssl.truststore.certificates", "ssl.ca.pem");
  settings.erase("ssl.truststore.password");

  TAMP_ASSIGN(const std::string type, TakeStoreType(settings, "ssl.keystore"));
  Rename(settings, "ssl.keystore.key", "ssl.key.pem");
  Rename(settings, "ssl.keystore.certificate.chain", "ssl.certificate.pem");
  if (type == "PEM") {
    if (const std::optional<std::string> file = Take(settings, "ssl.keystore.location")) {
      settings["ssl.key.location"] = settings["ssl.certificate.location"] = *file;
    }
  } else if (settings.contains("ssl.keystore.location")) {
    settings.try_emplace("ssl.keystore.password", "");
  }
  const auto check = settings.find("ssl.endpoint.identification.algorithm");
  if (check != settings.end() && Trim(check->second).empty()) check->second = "none";
  return {};
}

Status TranslateSasl(StringMap& settings) {
  Rename(settings, "sasl.mechanisms", "sasl.mechanism");
  const std::optional<std::string> jaas = Take(settings, "sasl.jaas.config");
  if (!jaas) return {};
  TAMP_ASSIGN(const Login login, ParseJaas(*jaas).In("sasl.jaas.config"));
  if (!settings.try_emplace("sasl.username", login.username).second ||
      !settings.try_emplace("sasl.password", login.password).second) {
    return Invalid("sasl.jaas.config cannot be set along with sasl.username or sasl.password");
  }
  if (!settings.contains("sasl.mechanism")) {
    return Invalid("sasl.jaas.config needs a sasl.mechanism: PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512");
  }
  return {};
}

Status CheckAllowed(const std::string& key) {
  // librdkafka takes some of its keys with this prefix too.
  const std::string_view bare = std::string_view(key).substr(key.starts_with("topic.") ? 6 : 0);
  if (IsAmong(bare, kRunsCode)) return Invalid("{} is not allowed: it would run a command or load code", Quoted(key));
  if (IsAmong(key, kTampsOwn) || IsAmong(bare, kTampsOwn)) {
    return Invalid("{} is not allowed: Tamp keeps its own offsets, and sets up the client for that", Quoted(key));
  }
  return {};
}

// librdkafka's own message would quote the value.
Status CheckKnown(const std::string& key, const std::string& value) {
  const std::unique_ptr<rd_kafka_conf_t, decltype(&rd_kafka_conf_destroy)> conf(rd_kafka_conf_new(),
                                                                                rd_kafka_conf_destroy);
  std::array<char, 64> unused{};
  const rd_kafka_conf_res_t result =
      rd_kafka_conf_set(conf.get(), key.c_str(), value.c_str(), unused.data(), unused.size());
  if (result == RD_KAFKA_CONF_UNKNOWN) {
    return Invalid("{} is not a setting of librdkafka", Quoted(key));
  }
  if (result != RD_KAFKA_CONF_OK || value.find('\0') != std::string::npos) {
    return Invalid("{} has a value that librdkafka does not take", Quoted(key));
  }
  return {};
}

}  // namespace

Result<StringMap> ClientSettings(const StreamCluster& cluster) {
  StringMap fixed = FixedSettings(cluster);
  StringMap settings;
  for (const auto& [key, value] : cluster.properties) {
    if (key.find('\0') != std::string::npos) return Invalid("{} is not a setting of librdkafka", Quoted(key));
    if (IsAmong(key, kIgnored) || Lookup(fixed, key) == ToLower(value)) continue;
    TAMP_TRY(CheckAllowed(key));
    settings[key] = value;
  }
  TAMP_TRY(TranslateSasl(settings));
  TAMP_TRY(TranslateTls(settings));
  for (const auto& [key, value] : settings) TAMP_TRY(CheckKnown(key, value));
  fixed.merge(settings);
  fixed.merge(DefaultSettings(cluster));
  return fixed;
}

std::vector<std::string> SecretsIn(const StringMap& settings) {
  std::vector<std::string> secrets;
  for (const auto& [key, value] : settings) {
    const bool is_secret = key.ends_with(".password") || key.ends_with(".secret") || key == "ssl.key.pem" ||
                           key == "sasl.oauthbearer.config";
    if (is_secret && !value.empty()) secrets.push_back(value);
  }
  return secrets;
}

Status CheckKafkaSettings(const StreamCluster& cluster) { return ClientSettings(cluster).status(); }

}  // namespace tamp::stream
