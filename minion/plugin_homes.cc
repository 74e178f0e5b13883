#include "minion/plugin_homes.h"

#include <algorithm>
#include <vector>

namespace tamp::minion {
namespace {

using FileClock = std::filesystem::file_time_type::clock;

constexpr auto kKeptUnused = std::chrono::days(3);

std::vector<std::filesystem::path> EntriesOf(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    entries.push_back(entry->path());
  }
  return entries;
}

}  // namespace

PluginHomes::PluginHomes(std::filesystem::path folder, const PluginSet& plugins, int64_t memory_bytes)
    : folder_(std::move(folder)), memory_bytes_each_(memory_bytes) {
  for (const auto& plugin : plugins.all) {
    if (auto state = plugin->MakeLocalState()) states_.emplace(plugin->type(), std::move(state));
  }
  memory_bytes_each_ /= std::max<int64_t>(std::ssize(states_), 1);
  DeleteUnused();
}

std::filesystem::path PluginHomes::FolderFor(const WorkOrder& order) {
  std::filesystem::path home = folder_ / order.task_type / order.table_root;
  const std::scoped_lock lock(mutex_);
  std::error_code absent;
  std::filesystem::last_write_time(home, FileClock::now(), absent);
  return home;
}

LocalState* PluginHomes::StateOf(std::string_view task_type) const {
  const auto found = states_.find(task_type);
  return found == states_.end() ? nullptr : found->second.get();
}

void PluginHomes::DeleteUnused() {
  const std::scoped_lock lock(mutex_);
  const auto now = FileClock::now();
  if (now < next_look_) return;
  next_look_ = now + std::chrono::hours(1);
  for (const std::filesystem::path& type : EntriesOf(folder_)) {
    for (const std::filesystem::path& home : EntriesOf(type)) {
      std::error_code error;
      const auto used = std::filesystem::last_write_time(home, error);
      if (!error && now - used > kKeptUnused) std::filesystem::remove_all(home, error);
    }
  }
}

}  // namespace tamp::minion
