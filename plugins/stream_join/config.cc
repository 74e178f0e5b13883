#include "plugins/stream_join/config.h"

#include <algorithm>
#include <array>

#include "common/model/pipeline_config.h"
#include "common/plugin/task_keys.h"

namespace tamp::stream_join {
namespace {

constexpr BySide<const char*> kTopicKeys{"left.topic", "right.topic"};
constexpr const char* kJoinType = "joinType";
constexpr const char* kWindow = "windowPeriod";
constexpr const char* kGrace = "gracePeriod";
constexpr const char* kIdle = "idlePeriod";
constexpr const char* kMaxFuture = "maxFuturePeriod";
constexpr const char* kCommitInterval = "commitInterval";
constexpr const char* kChangelog = "changelog.topic";
constexpr const char* kStoreFormat = "store.format";
constexpr const char* kOnUnknown = "onUnknownField";

Result<JoinRules> ReadRules(const TaskKeys& keys) {
  constexpr auto kTypes = std::to_array<std::string_view>({"inner", "left", "outer"});
  TAMP_ASSIGN(const std::string_view type, keys.Word(kJoinType, kTypes));
  TAMP_ASSIGN(const std::optional<Millis> window, keys.Period(kWindow));
  TAMP_ASSIGN(const std::optional<Millis> grace, keys.Period(kGrace));
  if (!window) return Invalid("{} is required", kWindow);
  return JoinRules{{type != "inner", type == "outer"}, window->count(), grace.value_or(Millis(0)).count()};
}

Status ReadTopics(const TableDefinition& table, const TaskKeys& keys, const StreamCluster& cluster, Config& config) {
  constexpr auto kReactions = std::to_array<std::string_view>({"warn", "halt", "ignore"});
  TAMP_ASSIGN(const std::string_view reaction, keys.Word(kOnUnknown, kReactions));
  std::vector<std::string> taken;
  taken.reserve(table.config.streams.size());
  for (const StreamConfig& stream : table.config.streams) taken.push_back(stream.source.topic);
  const auto read = [&](const char* key) -> Result<std::string> {
    TAMP_ASSIGN(const std::string topic, keys.Topic(key));
    if (std::ranges::count(taken, topic) > 0)
      return Invalid("{}: the table already uses the topic {}", key, Quoted(topic));
    return taken.emplace_back(topic);
  };
  for (const Side side : kSides) {
    TAMP_ASSIGN(std::string topic, read(kTopicKeys[side]));
    config.streams[side] = {.source = {cluster, std::move(topic), "smallest"},
                            .on_unknown_field = reaction == "warn"   ? OnUnknownField::kWarn
                                                : reaction == "halt" ? OnUnknownField::kHalt
                                                                     : OnUnknownField::kIgnore};
  }
  if (keys.Text(kChangelog)) {
    TAMP_ASSIGN(config.changelog_topic, read(kChangelog));
  }
  return {};
}

}  // namespace

Result<Config> ParseConfig(const TableDefinition& table, StringMap block) {
  if (table.config.indexes_keys()) return Invalid("a join feeds an append table, not an upsert or dedup table");
  if (table.pipeline) return Invalid("a table that a join feeds cannot have {}", table.pipeline->Keys());
  Config config;
  TAMP_ASSIGN(const StreamCluster cluster, TakeKafkaKeys(block));
  TAMP_ASSIGN(config.doubts, CheckKeyNames(block, {kTopicKeys.left, kTopicKeys.right, kJoinType, kWindow, kGrace, kIdle,
                                                   kMaxFuture, kCommitInterval, kChangelog, kStoreFormat, kOnUnknown}));
  const TaskKeys keys{block};
  TAMP_TRY(ReadTopics(table, keys, cluster, config));
  TAMP_ASSIGN(config.rules, ReadRules(keys));
  TAMP_ASSIGN(const std::optional<Millis> idle, keys.Period(kIdle));
  TAMP_ASSIGN(const std::optional<Millis> interval, keys.Period(kCommitInterval));
  TAMP_ASSIGN(const std::optional<Millis> future, keys.Period(kMaxFuture));
  config.max_future = future.value_or(config.max_future);
  config.idle_period = idle.value_or(config.idle_period);
  config.commit_interval = interval.value_or(config.commit_interval);
  constexpr auto kFormats = std::to_array<std::string_view>({"HEADERS", "PLAIN"});
  TAMP_ASSIGN(const std::string_view format, keys.Word(kStoreFormat, kFormats));
  config.format = format == "PLAIN" ? ListFormat::kPlain : ListFormat::kHeaders;
  return config;
}

Status CheckCoPartitioned(const Config& config, BySide<int64_t> partitions) {
  if (partitions.left == partitions.right) return {};
  return Invalid("{} {} has {} partition(s) and {} {} has {}, but a join needs the same number in both",
                 kTopicKeys.left, Quoted(config.topic(Side::kLeft)), partitions.left, kTopicKeys.right,
                 Quoted(config.topic(Side::kRight)), partitions.right);
}

}  // namespace tamp::stream_join
