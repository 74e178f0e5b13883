#include "controller/controls.h"

#include <algorithm>

#include "common/catalog/layout.h"

namespace tamp::controller {
namespace {

// More than one bad subtask causes before it is parked.
constexpr size_t kCrashesToQuarantine = 5;
constexpr Millis kCrashMemory = std::chrono::hours(1);

template <typename Map>
const Map::mapped_type& EntryOrDefault(const Map& entries, std::string_view key) {
  static const typename Map::mapped_type unset;
  const auto found = entries.find(key);
  return found == entries.end() ? unset : found->second;
}

}  // namespace

Controls::Controls(Term& term, const Tables& tables, ControlsRecord stored)
    : term_(term), tables_(tables), record_(std::move(stored)) {}

bool Controls::IsStopped(std::string_view task_type) const {
  return std::ranges::count(record_.stopped_types, task_type) > 0;
}

const TableControls& Controls::OfTable(std::string_view root) const { return EntryOrDefault(record_.tables, root); }

const MinionControls& Controls::OfMinion(std::string_view name) const { return EntryOrDefault(record_.minions, name); }

std::optional<std::string> Controls::HoldOn(std::string_view table_root, std::string_view task_type,
                                            bool ingests) const {
  const TableControls& table = OfTable(table_root);
  if (table.quarantined) return "the table has crashed minions and is quarantined until 'tamp task retry'";
  if (IsStopped(task_type)) return fmt::format("the queue of {} is stopped", task_type);
  if (table.paused && !ingests) return "the table's tasks are paused";
  return std::nullopt;
}

void Controls::SetStopped(const std::string& task_type, bool stopped) {
  if (IsStopped(task_type) == stopped) return;
  LogInfo("the queue of {} is {}", task_type, stopped ? "stopped" : "resumed");
  std::erase(record_.stopped_types, task_type);
  if (stopped) record_.stopped_types.push_back(task_type);
  Save();
}

void Controls::SetPaused(const TableState& table, bool paused) {
  if (OfTable(table.root).paused == paused) return;
  LogInfo(About{table.name()}, "the tasks of {} are {}", table.name(), paused ? "paused" : "resumed");
  record_.tables[table.root].paused = paused;
  Save();
}

void Controls::SetMinion(const std::string& name, MinionControls controls) {
  record_.minions[name] = std::move(controls);
  Save();
}

void Controls::NoteCrash(const TableState& table) {
  const Instant now = term_.Now();
  TableControls& controls = record_.tables[table.root];
  std::erase_if(controls.crashes, [&](Instant crash) { return now - crash > kCrashMemory; });
  controls.crashes.push_back(now);
  if (controls.crashes.size() >= kCrashesToQuarantine && !std::exchange(controls.quarantined, true)) {
    LogWarning(About{table.name()}, "{} is quarantined: its subtasks have crashed {} minions within an hour",
               table.name(), controls.crashes.size());
  }
  Save();
}

void Controls::LiftQuarantine(const TableState& table) {
  if (!OfTable(table.root).quarantined) return;
  LogInfo(About{table.name()}, "the quarantine of {} is lifted", table.name());
  record_.tables[table.root] = {.paused = OfTable(table.root).paused};
  Save();
}

void Controls::Save() {
  std::erase_if(record_.tables, [&](const auto& entry) {
    const auto& [root, controls] = entry;
    return tables_.FindByRoot(root) == nullptr || (!controls.paused && controls.crashes.empty());
  });
  std::erase_if(record_.minions, [](const auto& entry) {
    return entry.second.mode == MinionMode::kOnline && entry.second.tags.empty();
  });
  term_.journal.Submit({Op::Set(layout::kControls, Encode(record_))});
  on_change();
}

}  // namespace tamp::controller
