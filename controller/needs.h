#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "common/plugin/plugin.h"

namespace tamp::controller {

inline constexpr const char* kHealthUrlsKey = "healthCheckUrls";
inline constexpr const char* kIgnoreHealthKey = "ignoreBrokerHealth";

// The table's block for a task type: an empty one if the type applies unlisted, and otherwise null.
const StringMap* BlockFor(const TableDefinition& table, const TaskPlugin& plugin);

// What a table's work depends on outside the cluster.
struct Needs {
  std::vector<StreamSource> sources;
  std::set<std::string> urls;
  std::multimap<std::string, StreamCluster, std::less<>> sinks;  // By task type.
};
Needs NeedsOf(const TableDefinition& table, const PluginSet& plugins);

// The two keys above, which any task block may have.
Status CheckHealthKeys(const StringMap& block);
bool IgnoresBrokerHealth(const TableConfig& table, std::string_view task_type);

}  // namespace tamp::controller
