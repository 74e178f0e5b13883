#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "common/plugin/executor.h"

// An ad hoc task's own settings travel in its subtasks' configs. The minion takes them out and lays them over the
// table's block, so an executor that reads the block from the definition sees what the generator saw.
namespace tamp {

// A subtask's config of this name marks it. "<this>.<key>" is one of the settings.
inline constexpr std::string_view kAdhocKey = "taskConfigs";

inline DefinitionPtr WithTaskSettings(const TableDefinition& table, const std::string& task_type,
                                      const StringMap& settings) {
  auto changed = std::make_shared<TableDefinition>(table);
  StringMap& block = changed->config.tasks[task_type];
  for (const auto& [key, value] : settings) block[key] = value;
  return changed;
}

inline void PackAdhocSettings(const StringMap& settings, StringMap& configs) {
  configs[std::string(kAdhocKey)] = "true";
  for (const auto& [key, value] : settings) configs[fmt::format("{}.{}", kAdhocKey, key)] = value;
}

inline WorkOrder UnpackAdhocSettings(WorkOrder order) {
  const std::string prefix = fmt::format("{}.", kAdhocKey);
  StringMap settings;
  for (const auto& [key, value] : order.configs) {
    if (key.starts_with(prefix)) settings[key.substr(prefix.size())] = value;
  }
  std::erase_if(order.configs,
                [&](const auto& entry) { return entry.first == kAdhocKey || entry.first.starts_with(prefix); });
  order.definition = WithTaskSettings(*order.definition, order.task_type, settings);
  return order;
}

}  // namespace tamp
