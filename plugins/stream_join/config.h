#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/model/table_definition.h"
#include "plugins/stream_join/list_format.h"

namespace tamp::stream_join {

// What decides the rows. Times are the records' own, in epoch milliseconds, and none is negative.
struct JoinRules {
  BySide<bool> keeps_unmatched;
  int64_t window = 0;
  int64_t grace = 0;

  // Whether a record of that time can no longer be joined, once the other topic's clock stands at `clock`.
  bool Closed(int64_t time, int64_t clock) const { return clock > time && clock - time > window + grace; }
};

struct Config {
  BySide<StreamConfig> streams;
  JoinRules rules;
  Millis idle_period = std::chrono::seconds(10);
  Millis max_future = std::chrono::days(30);
  Millis commit_interval = std::chrono::seconds(10);
  std::string changelog_topic;  // Empty if it is to be named after the table.
  ListFormat format = ListFormat::kHeaders;
  std::vector<std::string> doubts;  // What is allowed, but is probably a mistake.

  const StreamCluster& cluster() const { return streams.left.source.cluster; }
  const std::string& topic(Side side) const { return streams[side].source.topic; }
};

// An error names the key.
Result<Config> ParseConfig(const TableDefinition& table, StringMap block);

Status CheckCoPartitioned(const Config& config, BySide<int64_t> partitions);

}  // namespace tamp::stream_join
