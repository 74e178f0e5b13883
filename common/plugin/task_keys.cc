#include "common/plugin/task_keys.h"

#include <algorithm>
#include <array>

namespace tamp {

std::optional<std::string> TaskKeys::Text(std::string_view key) const {
  const std::optional<std::string> text = Lookup(values, prefix + std::string(key));
  return text && !text->empty() ? text : std::nullopt;
}

Result<std::optional<Millis>> TaskKeys::Period(std::string_view key) const {
  const std::optional<std::string> text = Text(key);
  if (!text) return std::optional<Millis>();
  TAMP_ASSIGN(const Millis period, ParsePeriod(*text).In(Name(key)));
  if (period < Millis(0)) return Invalid("{}: {} is negative", Name(key), Quoted(*text));
  return std::optional(period);
}

Result<int64_t> TaskKeys::Count(std::string_view key, int64_t fallback) const {
  const std::optional<std::string> text = Text(key);
  if (!text) return fallback;
  const std::optional<int64_t> count = ParseInteger(Trim(*text));
  if (!count || *count < 1) return Invalid("{}: {} is not a positive whole number", Name(key), Quoted(*text));
  return *count;
}

Result<int64_t> TaskKeys::Size(std::string_view key, int64_t fallback) const {
  const std::optional<std::string> text = Text(key);
  if (!text) return fallback;
  TAMP_ASSIGN(const int64_t bytes, ParseSize(*text).In(Name(key)));
  if (bytes < 1) return Invalid("{}: {} is less than a byte", Name(key), Quoted(*text));
  return bytes;
}

Result<bool> TaskKeys::Boolean(std::string_view key, bool fallback) const {
  const std::optional<std::string> text = Text(key);
  if (!text) return fallback;
  const std::optional<bool> value = ParseBoolean(Trim(*text));
  if (!value) return Invalid("{}: {} is not true or false", Name(key), Quoted(*text));
  return *value;
}

Result<std::string_view> TaskKeys::Word(std::string_view key, std::span<const std::string_view> words) const {
  const std::string text = Text(key).value_or(std::string(words.front()));
  for (const std::string_view word : words) {
    if (EqualsIgnoreCase(word, Trim(text))) return word;
  }
  return Invalid("{}: {} is not one of {}", Name(key), Quoted(text), Join({words.begin(), words.end()}, ", "));
}

Result<std::string> TaskKeys::Topic(std::string_view key, const std::string& fallback) const {
  std::string topic(Trim(Text(key).value_or(fallback)));
  if (topic.empty()) return Invalid("{} is required", Name(key));
  TAMP_TRY(CheckTopicName(topic).In(Name(key)));
  return topic;
}

int64_t TaskKeys::MaxSubtasks(int64_t fallback, std::vector<std::string>& warnings) const {
  constexpr std::string_view kKey = "tableMaxNumTasks";
  const std::optional<std::string> text = Text(kKey);
  if (!text) return fallback;
  if (const std::optional<int64_t> count = ParseInteger(Trim(*text))) return *count > 0 ? *count : INT64_MAX;
  warnings.push_back(fmt::format("{} {} is not a whole number, so the default applies", kKey, Quoted(*text)));
  return fallback;
}

std::span<const std::string_view> CommonTaskKeys() {
  // From maxNumAttempts on they are Pinot's, and have no effect here.
  static constexpr auto kKeys = std::to_array<std::string_view>(
      {"schedule", "minionInstanceTag", "healthCheckUrls", "ignoreBrokerHealth", "tableMaxNumTasks", "maxNumAttempts",
       "initialRetryDelayMs", "retryScaleFactor", "allowDownloadFromServer", "segmentDownloadParallelism", "push.mode",
       "output.segment.dir.uri", "overwriteOutput", "authToken"});
  return kKeys;
}

Result<std::vector<std::string>> CheckKeyNames(const StringMap& block, std::vector<std::string_view> known) {
  std::ranges::copy(CommonTaskKeys(), std::back_inserter(known));
  std::vector<std::string> warnings;
  for (const auto& entry : block) {
    const std::string& key = entry.first;
    const auto name = std::ranges::find_if(known, [&](std::string_view each) { return EqualsIgnoreCase(each, key); });
    if (name == known.end()) {
      warnings.push_back(fmt::format("the key {} is unknown to this task type, and has no effect", Quoted(key)));
    } else if (*name != key) {
      return Invalid("{}: the key is spelled {}", Printable(key), *name);
    }
  }
  return warnings;
}

Result<StreamCluster> TakeKafkaKeys(StringMap& block) {
  constexpr std::string_view kBrokers = "broker.list";
  constexpr std::string_view kIsolation = "isolation.level";
  constexpr std::string_view kClientPrefix = "client.prop.";
  constexpr auto kLevels = std::to_array<std::string_view>({"read_uncommitted", "read_committed"});
  const TaskKeys keys{block};
  const std::optional<std::string> brokers = keys.Text(kBrokers);
  if (!brokers) return Invalid("{} is required", kBrokers);
  StreamCluster cluster;
  TAMP_ASSIGN(cluster.address, ParseBrokerList(*brokers).In(kBrokers));
  TAMP_ASSIGN(const std::string_view level, keys.Word(kIsolation, kLevels));
  cluster.read_committed = level == kLevels.back();
  std::erase_if(block, [&](const auto& entry) {
    const auto& [key, value] = entry;
    const bool prefixed = key.starts_with(kClientPrefix);
    if (!prefixed && !IsSecuritySetting(key)) return key == kBrokers || key == kIsolation;
    cluster.properties[key.substr(prefixed ? kClientPrefix.size() : 0)] = value;
    return true;
  });
  return cluster;
}

}  // namespace tamp
