#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/time.h"

namespace tamp::minion {

struct ProgressEntry {
  Instant time;
  std::string stage;
  int64_t done = 0;
  int64_t total = 0;
  Instant began;
  Millis spent{0};  // As the stage that reported last, up to the attempt's latest report.
};

// The latest word from each stage of each running attempt. Safe from any thread.
class ProgressBoard {
 public:
  void Report(const std::string& subtask, std::string_view stage, int64_t done, int64_t total, Instant now);
  void Remove(const std::string& subtask);
  // By subtask, with the stage that reported last at the end.
  std::map<std::string, std::vector<ProgressEntry>> Read() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::vector<ProgressEntry>> entries_;
};

}  // namespace tamp::minion
