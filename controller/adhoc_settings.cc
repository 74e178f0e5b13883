#include "controller/adhoc_settings.h"

#include "common/catalog/adhoc.h"
#include "controller/needs.h"
#include "controller/scheduler.h"
#include "controller/secrets.h"

namespace tamp::controller {
namespace {

Result<StringMap> OverridesOf(const StringMap& stored, const StringMap& asked) {
  StringMap overrides;
  for (const auto& [key, value] : asked) {
    const std::optional<std::string> before = Lookup(stored, key);
    if (value == before) continue;
    if (value == kSecretMask && NamesSecret(key)) {
      if (before) continue;
      return Invalid("{} is masked, and no value is stored for it: give the secret itself", Quoted(key));
    }
    if (value.find("${") != std::string::npos)
      return Invalid("{}: variables are expanded in a table's config only", Quoted(key));
    if (key == kScheduleKey || key == kHealthUrlsKey || key == kIgnoreHealthKey) {
      return Invalid("{} cannot be set for one run: change the table's config", Quoted(key));
    }
    overrides[key] = value;
  }
  return overrides;
}

bool UsesKafka(const TableDefinition& table, const TaskPlugin& plugin, const StringMap& block) {
  return !plugin.Sources(table, block).empty() || !plugin.Sinks(table, block).empty();
}

}  // namespace

Result<AdhocSettings> ResolveAdhocSettings(const TableDefinition& table, const TaskPlugin& plugin,
                                           const StringMap& asked) {
  const StringMap* stored = BlockFor(table, plugin);
  const std::string type(plugin.type());
  AdhocSettings settings;
  TAMP_ASSIGN(settings.overrides, OverridesOf(stored == nullptr ? StringMap() : *stored, asked).In("taskConfigs"));
  const DefinitionPtr changed = WithTaskSettings(table, type, settings.overrides);
  settings.block = changed->config.tasks.at(type);

  // The leader watches topics and clusters by the table's config, and the stored positions belong to that config.
  if (UsesKafka(*changed, plugin, settings.block) || (stored != nullptr && UsesKafka(table, plugin, *stored))) {
    if (stored == nullptr) return Invalid("a task type that uses Kafka runs only for a table that lists it");
    for (const auto& [key, value] : settings.overrides) {
      if (key == kMinionTagKey) continue;
      return Invalid(
          "taskConfigs: {} cannot be set for one run, as this task type uses Kafka: change the table's config",
          Quoted(key));
    }
  }
  TAMP_TRY(plugin.Validate(*changed, settings.block));
  return settings;
}

Status CheckAdhocName(const std::string& name) {
  constexpr size_t kMaxBytes = 200;
  // Names stand in paths and in comma lists.
  if (name.size() > kMaxBytes || name.find_first_of("/,") != std::string::npos || Printable(name) != name ||
      Trim(name) != name) {
    return Invalid("taskName takes at most {} bytes, with no '/', ',', control character or outer space", kMaxBytes);
  }
  return {};
}

}  // namespace tamp::controller
