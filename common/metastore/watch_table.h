#pragma once

#include <algorithm>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "common/metastore/metastore.h"

namespace tamp {

// The watches of one session that have not fired yet.
class WatchTable {
 public:
  void Add(const std::string& path, const Watch& watch) {
    if (!watch) return;
    const std::lock_guard lock(mutex_);
    std::vector<Watch>& watches = by_path_[path];
    if (std::ranges::find(watches, watch) == watches.end()) watches.push_back(watch);
  }

  void Fire(const std::string& path) {
    std::unique_lock lock(mutex_);
    const auto entry = by_path_.extract(path);
    lock.unlock();
    if (!entry) return;
    for (const Watch& watch : entry.mapped()) (*watch)();
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::vector<Watch>> by_path_;
};

}  // namespace tamp
