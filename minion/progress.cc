#include "minion/progress.h"

namespace tamp::minion {

void ProgressBoard::Report(const std::string& subtask, std::string_view stage, int64_t done, int64_t total,
                           Instant now) {
  const std::lock_guard lock(mutex_);
  std::vector<ProgressEntry>& entries = entries_[subtask];
  std::erase_if(entries, [&](const ProgressEntry& entry) { return entry.stage == stage; });
  entries.push_back({now, std::string(stage), done, total});
}

void ProgressBoard::Remove(const std::string& subtask) {
  const std::lock_guard lock(mutex_);
  entries_.erase(subtask);
}

std::map<std::string, std::vector<ProgressEntry>> ProgressBoard::Read() const {
  const std::lock_guard lock(mutex_);
  return entries_;
}

}  // namespace tamp::minion
