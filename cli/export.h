#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "common/base/json_fwd.h"
#include "common/base/status.h"
#include "common/s3/settings.h"

namespace tamp::cli {

struct ExportRequest {
  std::string output;  // Its extension chooses the format.
  bool escape_formulas = false;
  // Called between batches. An error stops the export.
  std::function<Status(int64_t done, int64_t total)> on_progress = [](int64_t, int64_t) { return Status(); };
  Result<s3::Settings> s3 = s3::Settings();
};

struct ExportResult {
  int64_t version = 0;
  int64_t rows = 0;
  int64_t bytes = 0;
};

// Writes the live rows of a reply of `snapshot?hiddenRows=true`. The output appears, or replaces an older file, only
// when it is complete.
Result<ExportResult> ExportSnapshot(const Json& snapshot, const ExportRequest& request);

}  // namespace tamp::cli
