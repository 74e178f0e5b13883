#include "plugins/distinct_values/config.h"

#include <algorithm>

#include "common/plugin/task_keys.h"

namespace tamp::distinct_values {

Result<Config> ParseConfig(const TableDefinition& table, StringMap block) {
  constexpr const char* kTopic = "topic";
  constexpr const char* kColumns = "columns";
  constexpr const char* kCapacity = "seenCacheCapacity";
  Config config;
  TAMP_ASSIGN(config.cluster, TakeKafkaKeys(block));
  TAMP_ASSIGN(config.doubts, CheckKeyNames(block, {kTopic, kColumns, kCapacity}));
  const TaskKeys keys{block};
  TAMP_ASSIGN(config.topic, keys.Topic(kTopic));
  for (const StreamConfig& stream : table.config.streams) {
    if (stream.source.topic == config.topic && stream.source.cluster.address == config.cluster.address)
      return Invalid("{}: the table itself reads {}", kTopic, Quoted(config.topic));
  }

  for (std::string& column : SplitCommaList(keys.Text(kColumns).value_or(""))) {
    if (table.schema.Find(column) == nullptr)
      return Invalid("{}: the schema has no column {}", kColumns, Quoted(column));
    if (std::ranges::count(config.columns, column) == 0) config.columns.push_back(std::move(column));
  }
  if (config.columns.empty()) return Invalid("{} is required", kColumns);

  const std::string capacity = keys.Text(kCapacity).value_or("0");
  config.cache_capacity = ParseInteger(Trim(capacity)).value_or(-1);
  if (config.cache_capacity < 0) return Invalid("{}: {} is not a whole number from 0 up", kCapacity, Quoted(capacity));
  return config;
}

}  // namespace tamp::distinct_values
