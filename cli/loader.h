#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

#include "cli/api_client.h"
#include "cli/load_files.h"
#include "cli/retry.h"

namespace tamp::cli {

struct LoadOptions {
  std::string table;       // With its suffix.
  StringMap batch_config;  // `inputFormat` and `recordReader.prop.*`.
  size_t parallel = 1;
  Patience patience;
  Millis timeout = std::chrono::hours(1);
  std::vector<std::string> segment_names;  // One for each file, or none to let the table name the segments.
};

enum class LoadState : uint8_t {
  kNotLoaded,
  kLoaded,
  kUnknown,  // The whole file was sent, and no answer said what became of it.
};

struct FileOutcome {
  std::string path;
  LoadState state = LoadState::kNotLoaded;
  Status error;  // OK too for a file that was never tried.
  int64_t rows = 0;
  std::vector<std::string> segments;
  std::vector<std::string> warnings;
};

// Uploads the files, starting them in order, with a progress bar and warnings on standard error. Each file has an
// idempotency key of its own, so a retry cannot load it twice. No file is started after a failure, or after `stop`.
std::vector<FileOutcome> LoadFiles(const ApiClient& api, const std::vector<LocalFile>& files,
                                   const LoadOptions& options, const std::atomic<bool>& stop);

}  // namespace tamp::cli
