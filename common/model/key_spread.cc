#include "common/model/key_spread.h"

#include <algorithm>

namespace tamp {

int64_t FilePartitions(const TableConfig& config) {
  int64_t count = 1;
  for (const PartitionColumn& column : config.partition_columns) count *= column.function.partitions();
  return count;
}

int64_t CountPresent(const std::map<int32_t, StreamPosition>& positions) {
  return std::ranges::count_if(positions, [](const auto& entry) { return !entry.second.absent; });
}

int64_t KeySpread(const TableState& table, const std::string& topic) {
  const auto known = table.streams.positions.find(topic);
  if (known != table.streams.positions.end() && !known->second.empty()) return CountPresent(known->second);
  for (const auto& [other, partitions] : table.streams.positions) {
    if (!partitions.empty()) return CountPresent(partitions);
  }
  return FilePartitions(table.config());
}

}  // namespace tamp
