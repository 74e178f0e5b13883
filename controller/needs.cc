#include "controller/needs.h"

#include <algorithm>

#include "common/health/providers.h"

namespace tamp::controller {
namespace {

Result<std::set<std::string>> UrlsOf(const StringMap& block) {
  return health::ParseHealthUrls(Lookup(block, kHealthUrlsKey).value_or("")).In(kHealthUrlsKey);
}

}  // namespace

const StringMap* BlockFor(const TableDefinition& table, const TaskPlugin& plugin) {
  static const StringMap unlisted;
  const auto block = table.config.tasks.find(plugin.type());
  if (block != table.config.tasks.end()) return &block->second;
  return plugin.AppliesTo(table) ? &unlisted : nullptr;
}

Needs NeedsOf(const TableDefinition& table, const PluginSet& plugins) {
  Needs needs;
  for (const auto& plugin : plugins.all) {
    const StringMap* block = BlockFor(table, *plugin);
    if (block == nullptr) continue;
    std::ranges::move(plugin->Sources(table, *block), std::back_inserter(needs.sources));
    for (StreamCluster& sink : plugin->Sinks(table, *block)) needs.sinks.emplace(plugin->type(), std::move(sink));
    if (Result<std::set<std::string>> urls = UrlsOf(*block); urls.ok()) needs.urls.merge(*urls);
  }
  return needs;
}

Status CheckHealthKeys(const StringMap& block) {
  const std::string ignores = Lookup(block, kIgnoreHealthKey).value_or("false");
  if (!ParseBoolean(ignores).has_value())
    return Invalid("{}: {} is not true or false", kIgnoreHealthKey, Quoted(ignores));
  return UrlsOf(block).status();
}

bool IgnoresBrokerHealth(const TableConfig& table, std::string_view task_type) {
  const auto block = table.tasks.find(task_type);
  return block != table.tasks.end() &&
         ParseBoolean(Lookup(block->second, kIgnoreHealthKey).value_or("")).value_or(false);
}

}  // namespace tamp::controller
