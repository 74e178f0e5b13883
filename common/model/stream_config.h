#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/base/time.h"

namespace tamp {

class ConfigObject;

// How to reach one Kafka cluster.
struct StreamCluster {
  std::string address;   // Its broker list, sorted and in lower case. This names the cluster.
  StringMap properties;  // Client settings as the config spells them, less any prefix. They may hold secrets.
  bool read_committed = false;
  Millis connection_timeout = std::chrono::seconds(30);
  Millis fetch_timeout = std::chrono::seconds(5);

  auto operator<=>(const StreamCluster&) const = default;
};

// A place in a partition, of which only the broker knows the offset.
struct StreamSeek {
  enum class Kind : uint8_t { kSmallest, kLargest, kTime };

  Kind kind = Kind::kLargest;
  Instant time;  // For kTime; for the others, when it was asked for.

  bool operator==(const StreamSeek&) const = default;
};

// A topic that a table reads. A table knows its topics by name, so no two of them share one.
struct StreamSource {
  StreamCluster cluster;
  std::string topic;
  std::string start = "largest";  // As ParseSeek takes it.

  bool operator==(const StreamSource&) const = default;
};

// `smallest`, `largest`, a period back from `now`, or an ISO instant.
Result<StreamSeek> ParseSeek(std::string_view text, Instant now);
// host:port,... as a cluster's address.
Result<std::string> ParseBrokerList(std::string_view text);
Status CheckTopicName(std::string_view name);
// Whether the key is a client's setting for TLS or SASL, which is passed on as it is.
bool IsSecuritySetting(std::string_view key);

enum class OnUnknownField : uint8_t { kWarn, kHalt, kIgnore };

// Where the writer's schema of Avro values comes from: the config itself, or else a registry.
struct AvroValues {
  std::string schema;
  std::vector<std::string> registry_urls;
  StringMap registry_properties;  // Less their prefix. They may hold secrets.
};

struct StreamConfig {
  StreamSource source;
  std::optional<AvroValues> avro;                     // Otherwise values are JSON.
  Millis commit_interval = std::chrono::seconds(10);  // The shorter of its own key and the flush time.
  int64_t flush_rows = 5'000'000;
  std::optional<int64_t> flush_bytes;
  OnUnknownField on_unknown_field = OnUnknownField::kWarn;
  bool null_value_deletes = false;
  bool skips_lost_offsets = false;
};

struct TableConfig;
// Reads the stream settings, in either location, into a config that has its upsert and dedup settings.
Status ReadStreamConfigs(const ConfigObject& ingestion, const ConfigObject& index, TableConfig& config);

}  // namespace tamp
