#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/model/table_definition.h"

namespace tamp::distinct_values {

struct Config {
  StreamCluster cluster;
  std::string topic;
  std::vector<std::string> columns;
  int64_t cache_capacity = 0;       // In tuples.
  std::vector<std::string> doubts;  // What is allowed, but is probably a mistake.

  std::string destination() const { return cluster.address + "/" + topic; }
};

// An error names the key.
Result<Config> ParseConfig(const TableDefinition& table, StringMap block);

}  // namespace tamp::distinct_values
