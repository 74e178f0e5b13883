#include "minion/progress.h"

#include <algorithm>

namespace tamp::minion {

void ProgressBoard::Report(const std::string& subtask, std::string_view stage, int64_t done, int64_t total,
                           Instant now) {
  const std::lock_guard lock(mutex_);
  std::vector<ProgressEntry>& entries = entries_[subtask];
  if (!entries.empty()) entries.back().spent += std::max(Millis(0), now - entries.back().time);
  ProgressEntry entry{now, std::string(stage), done, total, now};
  if (const auto earlier = std::ranges::find(entries, entry.stage, &ProgressEntry::stage); earlier != entries.end()) {
    entry.began = earlier->began;
    entry.spent = earlier->spent;
    entries.erase(earlier);
  }
  entries.push_back(std::move(entry));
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
