#include "common/model/stream_config.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "common/model/config_object.h"
#include "common/model/table_config.h"
#include "common/model/time_format.h"

namespace tamp {
namespace {

constexpr std::string_view kConsumerPrefix = "stream.kafka.consumer.prop.";
constexpr std::string_view kDecoderPrefix = "stream.kafka.decoder.prop.";
constexpr std::string_view kStartKey = "stream.kafka.consumer.prop.auto.offset.reset";
constexpr std::string_view kFlush = "realtime.segment.flush.";
constexpr int64_t kDefaultFlushBytes = int64_t{200} << 20;
constexpr size_t kMaxTopicBytes = 249;

Result<std::string> ParseBroker(std::string_view text) {
  if (const size_t scheme = text.find("://"); scheme != std::string_view::npos) text.remove_prefix(scheme + 3);
  const size_t colon = text.rfind(':');
  const std::string_view host = text.substr(0, colon);
  const int64_t port = colon == std::string_view::npos ? 0 : ParseInteger(text.substr(colon + 1)).value_or(0);
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("._-:[]").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (host.empty() || port < 1 || port > 65535 || !std::ranges::all_of(host, allowed)) {
    return Invalid("{} is not host:port", Quoted(text));
  }
  return fmt::format("{}:{}", ToLower(host), port);
}

// A period, or plain milliseconds.
Result<Millis> ReadDuration(const ConfigObject& map, std::string_view key, Millis fallback) {
  TAMP_ASSIGN(const std::string text, map.Text(key));
  if (text.empty()) return fallback;
  const std::optional<int64_t> plain = ParseInteger(text);
  TAMP_ASSIGN(const Millis duration, plain ? Result<Millis>(Millis(*plain)) : ParsePeriod(text).In(map.PathOf(key)));
  if (duration <= Millis(0) || duration > std::chrono::days(36'500)) {
    return Invalid("{}: {} is not above 0 and under a century", map.PathOf(key), Quoted(text));
  }
  return duration;
}

// Whether the key holds `other` rather than `usual`, its default.
Result<bool> ReadSwitch(const ConfigObject& map, std::string_view key, std::string_view usual, std::string_view other) {
  TAMP_ASSIGN(const std::string text, map.Text(key, usual));
  if (EqualsIgnoreCase(text, usual) || EqualsIgnoreCase(text, other)) return EqualsIgnoreCase(text, other);
  return Invalid("{}: {} is not {} or {}", map.PathOf(key), Quoted(text), usual, other);
}

// Tamp's own keys may be written with or without the prefix of Pinot's.
std::string OwnKey(const ConfigObject& map, std::string_view name) {
  for (const char* prefix : {"stream.kafka.decoder.prop.", "stream.kafka.", "stream."}) {
    if (std::string key = fmt::format("{}{}", prefix, name); map.Has(key)) return key;
  }
  return std::string(name);
}

Status ReadCluster(const ConfigObject& map, StreamCluster& cluster) {
  constexpr std::string_view kBrokers = "stream.kafka.broker.list";
  TAMP_ASSIGN(const std::string brokers, map.RequiredText(kBrokers));
  TAMP_ASSIGN(cluster.address, ParseBrokerList(brokers).In(map.PathOf(kBrokers)));
  std::string isolation_key = "stream.kafka.isolation.level";
  for (const std::string& key : map.Keys()) {
    const bool prefixed = key.starts_with(kConsumerPrefix) && key != kStartKey;
    const std::string name = prefixed ? key.substr(kConsumerPrefix.size()) : key;
    if (name == "isolation.level") {
      if (!map.Has(isolation_key)) isolation_key = key;
    } else if (prefixed || IsSecuritySetting(key)) {
      TAMP_ASSIGN(cluster.properties[name], map.Text(key));
    }
  }
  TAMP_ASSIGN(cluster.read_committed, ReadSwitch(map, isolation_key, "read_uncommitted", "read_committed"));
  TAMP_ASSIGN(cluster.connection_timeout,
              ReadDuration(map, "stream.kafka.connection.timeout.millis", cluster.connection_timeout));
  TAMP_ASSIGN(cluster.fetch_timeout, ReadDuration(map, "stream.kafka.fetch.timeout.millis", cluster.fetch_timeout));
  return {};
}

Status ReadSource(const ConfigObject& map, StreamSource& source) {
  TAMP_ASSIGN(const std::string type, map.RequiredText("streamType"));
  if (!EqualsIgnoreCase(type, "kafka"))
    return Invalid("{}: {} is not supported, only kafka", map.PathOf("streamType"), Quoted(type));
  constexpr std::string_view kTopic = "stream.kafka.topic.name";
  TAMP_ASSIGN(source.topic, map.RequiredText(kTopic));
  TAMP_TRY(CheckTopicName(source.topic).In(map.PathOf(kTopic)));
  TAMP_ASSIGN(source.start, map.Text(kStartKey, source.start));
  TAMP_TRY(ParseSeek(source.start, kLatestValidTime).In(map.PathOf(kStartKey)));
  return ReadCluster(map, source.cluster);
}

Status ReadFlush(const ConfigObject& map, StreamConfig& stream) {
  const auto key = [&](std::string_view name, std::string_view old_name = "") {
    const std::string current = fmt::format("{}{}", kFlush, name);
    return map.Has(current) || old_name.empty() ? current : fmt::format("{}{}", kFlush, old_name);
  };
  TAMP_ASSIGN(const Millis interval, ReadDuration(map, "stream.commit.interval", stream.commit_interval));
  TAMP_ASSIGN(const Millis flush_time, ReadDuration(map, key("threshold.time"), interval));
  stream.commit_interval = std::min(interval, flush_time);

  TAMP_ASSIGN(const std::optional<int32_t> rows, map.Integer(key("threshold.rows", "threshold.size"), 0));
  TAMP_ASSIGN(const std::optional<int32_t> segment_rows, map.Integer(key("threshold.segment.rows"), 0));
  const std::string size_key = key("threshold.segment.size", "desired.size");
  TAMP_ASSIGN(const std::string size, map.Text(size_key, "0"));
  TAMP_ASSIGN(const int64_t bytes, ParseSize(size).In(map.PathOf(size_key)));
  if (int{rows > 0} + int{segment_rows > 0} + int{bytes > 0} > 1) {
    return Invalid("{}: only one of rows, segment.rows and segment.size may be above 0", map.PathOf(key("threshold")));
  }
  if (rows > 0 || segment_rows > 0) {
    stream.flush_rows = std::max(rows.value_or(0), segment_rows.value_or(0));
  } else if (bytes > 0 || rows == 0) {
    stream.flush_bytes = bytes > 0 ? bytes : kDefaultFlushBytes;
  }
  return {};
}

// What these say is checked by the task type that reads them.
Result<AvroValues> ReadAvroValues(const ConfigObject& map, bool from_registry) {
  AvroValues avro;
  const std::string source_key =
      fmt::format("{}{}", kDecoderPrefix, from_registry ? "schema.registry.rest.url" : "schema");
  TAMP_ASSIGN(std::string source, map.RequiredText(source_key));
  if (from_registry) {
    avro.registry_urls = SplitCommaList(source);
    if (avro.registry_urls.empty()) return Invalid("{} names no URL", map.PathOf(source_key));
  } else {
    avro.schema = std::move(source);
  }
  for (const std::string& key : map.Keys()) {
    if (!key.starts_with(kDecoderPrefix) || key == source_key) continue;
    TAMP_ASSIGN(std::string value, map.Text(key));
    if (!value.empty()) avro.registry_properties[key.substr(kDecoderPrefix.size())] = std::move(value);
  }
  return avro;
}

Status ReadDecoder(const ConfigObject& map, StreamConfig& stream) {
  constexpr std::string_view kDecoder = "stream.kafka.decoder.class.name";
  TAMP_ASSIGN(const std::string decoder, map.RequiredText(kDecoder));
  const auto is = [name = ToLower(decoder)](std::string_view ending) { return name.ends_with(ToLower(ending)); };
  const bool from_registry = is("KafkaConfluentSchemaRegistryAvroMessageDecoder");
  if (from_registry || is("SimpleAvroMessageDecoder")) {
    TAMP_ASSIGN(stream.avro, ReadAvroValues(map, from_registry));
    return {};
  }
  // The registry's JSON has a header before it.
  if (is("JSONMessageDecoder") && !is("SchemaRegistryJsonMessageDecoder")) return {};
  return Invalid(
      "{}: {} is not supported, only JSONMessageDecoder, SimpleAvroMessageDecoder and "
      "KafkaConfluentSchemaRegistryAvroMessageDecoder",
      map.PathOf(kDecoder), Quoted(decoder.substr(decoder.rfind('.') + 1)));
}

Status ReadDecoding(const ConfigObject& map, const TableConfig& config, StreamConfig& stream) {
  TAMP_TRY(ReadDecoder(map, stream));
  const std::string unknown_key = OwnKey(map, "onUnknownField");
  TAMP_ASSIGN(const std::string unknown, map.Text(unknown_key, "warn"));
  if (EqualsIgnoreCase(unknown, "halt")) {
    stream.on_unknown_field = OnUnknownField::kHalt;
  } else if (EqualsIgnoreCase(unknown, "ignore")) {
    stream.on_unknown_field = OnUnknownField::kIgnore;
  } else if (!EqualsIgnoreCase(unknown, "warn")) {
    return Invalid("{}: {} is not warn, halt or ignore", map.PathOf(unknown_key), Quoted(unknown));
  }
  const std::string null_key = OwnKey(map, "onNullValue");
  TAMP_ASSIGN(stream.null_value_deletes, ReadSwitch(map, null_key, "skip", "delete"));
  if (stream.null_value_deletes && !(config.upsert && config.upsert->delete_column)) {
    return Invalid("{}: delete needs upsertConfig.deleteRecordColumn", map.PathOf(null_key));
  }
  TAMP_ASSIGN(stream.skips_lost_offsets, ReadSwitch(map, OwnKey(map, "onLostOffsets"), "halt", "skip"));
  return {};
}

Result<std::vector<ConfigObject>> StreamMaps(const ConfigObject& ingestion, const ConfigObject& index) {
  TAMP_ASSIGN(const ConfigObject holder, ingestion.Object("streamIngestionConfig"));
  // Tables that read no stream have always been free to hold empty settings.
  if (!index.HasContent("streamConfigs")) {
    return holder.HasContent("streamConfigMaps") ? holder.Objects("streamConfigMaps") : std::vector<ConfigObject>();
  }
  if (holder.HasContent("streamConfigMaps")) {
    return Invalid("{} and {} cannot both be set", index.PathOf("streamConfigs"), holder.PathOf("streamConfigMaps"));
  }
  TAMP_ASSIGN(ConfigObject only, index.Object("streamConfigs"));
  return std::vector{std::move(only)};
}

}  // namespace

Result<StreamSeek> ParseSeek(std::string_view text, Instant now) {
  const auto is = [&](std::string_view a, std::string_view b) {
    return EqualsIgnoreCase(text, a) || EqualsIgnoreCase(text, b);
  };
  if (is("smallest", "earliest")) return StreamSeek{StreamSeek::Kind::kSmallest, now};
  if (is("largest", "latest")) return StreamSeek{StreamSeek::Kind::kLargest, now};
  const Result<Millis> period = ParsePeriod(text);
  const std::optional<int64_t> micros = text.find('-') == std::string_view::npos ? std::nullopt : ParseIsoMicros(text);
  if (!micros && (!period.ok() || *period <= Millis(0))) {
    return Invalid("{} is not smallest, largest, a period or an ISO instant", Quoted(text));
  }
  // Kafka gives negative times a meaning of their own.
  return StreamSeek{StreamSeek::Kind::kTime, std::max(micros ? FromEpochMs(*micros / 1000) : now - *period, Instant())};
}

Result<std::string> ParseBrokerList(std::string_view text) {
  std::set<std::string> brokers;
  for (const std::string& part : SplitCommaList(text)) {
    TAMP_ASSIGN(std::string broker, ParseBroker(part));
    brokers.insert(std::move(broker));
  }
  if (brokers.empty()) return Invalid("{} names no broker", Quoted(text));
  return Join({brokers.begin(), brokers.end()}, ",");
}

Status CheckTopicName(std::string_view name) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-'; };
  if (name.size() > kMaxTopicBytes || name == "." || name == ".." || !std::ranges::all_of(name, allowed)) {
    return Invalid("{} is not the name of a Kafka topic", Quoted(name));
  }
  return {};
}

bool IsSecuritySetting(std::string_view key) {
  return key.starts_with("security.") || key.starts_with("sasl.") || key.starts_with("ssl.") ||
         key.starts_with("enable.ssl.");
}

Status ReadStreamConfigs(const ConfigObject& ingestion, const ConfigObject& index, TableConfig& config) {
  TAMP_ASSIGN(const std::vector<ConfigObject> maps, StreamMaps(ingestion, index));
  if (maps.empty()) return {};
  if (config.type != TableType::kRealtime)
    return Invalid("only a REALTIME table can have streamConfigs or streamConfigMaps");
  if (maps.size() > 1 && config.indexes_keys())
    return Invalid("streamConfigMaps: an upsert or dedup table reads one topic");
  std::set<std::string> topics;
  for (const ConfigObject& map : maps) {
    StreamConfig& stream = config.streams.emplace_back();
    TAMP_TRY(ReadSource(map, stream.source));
    TAMP_TRY(ReadFlush(map, stream));
    TAMP_TRY(ReadDecoding(map, config, stream));
    if (!topics.insert(stream.source.topic).second) {
      return Invalid("streamConfigMaps names the topic {} twice", Quoted(stream.source.topic));
    }
  }
  return {};
}

}  // namespace tamp
