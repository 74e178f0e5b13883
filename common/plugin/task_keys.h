#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/base/time.h"
#include "common/model/stream_config.h"

namespace tamp {

// Reads the keys of a task block, or of a subtask's configs, that lie under one prefix. An empty value counts as
// absent, and an error names the key.
struct TaskKeys {
  const StringMap& values;
  std::string prefix;

  std::string Name(std::string_view key) const { return Printable(prefix) + std::string(key); }

  std::optional<std::string> Text(std::string_view key) const;
  // Zero or more.
  Result<std::optional<Millis>> Period(std::string_view key) const;
  // One or more.
  Result<int64_t> Count(std::string_view key, int64_t fallback) const;
  // Bytes, such as 200M. One or more.
  Result<int64_t> Size(std::string_view key, int64_t fallback) const;
  Result<bool> Boolean(std::string_view key, bool fallback) const;
  // One of `words`, given in any case. The first is the default.
  Result<std::string_view> Word(std::string_view key, std::span<const std::string_view> words) const;
  // The name of a Kafka topic. Without a fallback it is required.
  Result<std::string> Topic(std::string_view key, const std::string& fallback = "") const;
  // `tableMaxNumTasks`, of which 0 or less is no limit. One that is malformed counts as absent, and adds a warning.
  int64_t MaxSubtasks(int64_t fallback, std::vector<std::string>& warnings) const;
};

// The keys that a block of any task type may have.
std::span<const std::string_view> CommonTaskKeys();

// A warning for each key of the block that is neither common nor `known`. A key in the wrong case would leave its
// default in force, so it is refused.
Result<std::vector<std::string>> CheckKeyNames(const StringMap& block, std::vector<std::string_view> known);

// Takes out of the block the keys that say how to reach Kafka: `broker.list`, `isolation.level`, the settings for TLS
// and SASL, and any other client setting after `client.prop.`.
Result<StreamCluster> TakeKafkaKeys(StringMap& block);

}  // namespace tamp
