#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "common/plugin/plugin.h"

namespace tamp::minion {

// What task types keep on a minion between attempts: their folders, and their states in memory. Safe from any thread.
class PluginHomes {
 public:
  // The types that have a state share `memory_bytes` equally.
  PluginHomes(std::filesystem::path folder, const PluginSet& plugins, int64_t memory_bytes);

  // It counts as used from now on.
  std::filesystem::path FolderFor(const WorkOrder& order);
  LocalState* StateOf(std::string_view task_type) const;
  int64_t memory_bytes_each() const { return memory_bytes_each_; }

  // Cheap: it looks at the disk once an hour at most.
  void DeleteUnused();

 private:
  std::filesystem::path folder_;
  std::map<std::string, std::unique_ptr<LocalState>, std::less<>> states_;
  int64_t memory_bytes_each_;
  std::mutex mutex_;
  std::filesystem::file_time_type next_look_ = std::filesystem::file_time_type::min();
};

}  // namespace tamp::minion
