#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

#include "cli/loader.h"

namespace tamp::cli {

enum class ReplaceState : uint8_t {
  kUnchanged,
  kReplaced,
  kUnknown,  // The switch was asked for, and no answer said what became of it.
};

struct ReplaceOutcome {
  ReplaceState state = ReplaceState::kUnchanged;
  std::string entry_id;  // Empty if none was made.
  int64_t old_segments = 0;
  std::vector<FileOutcome> files;   // A file counts as loaded only once readers see it.
  std::vector<std::string> errors;  // Other than the files' own, with what to do about them.
};

// Stages the files in place of all the table's segments, and switches to them. After a failure or `stop` it reverts.
ReplaceOutcome ReplaceWithFiles(const ApiClient& api, const std::vector<LocalFile>& files, LoadOptions options,
                                bool allow_empty, const std::atomic<bool>& stop);

}  // namespace tamp::cli
