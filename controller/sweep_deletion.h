#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "common/deepstore/deep_store.h"
#include "controller/sweep_report.h"

namespace tamp::controller {

struct Deletion {
  std::vector<SweptFile> gone;  // With their sizes, except for those that were found gone already.
  Status error;                 // The first.
};

// These block, and end early once `stop` is set. The first deletes several files at a time and passes over a few that
// fail. The second goes in order and ends at a failure, so that it leaves no gap in a log.
Deletion DeleteSideBySide(DeepStore& store, const std::string& root, std::vector<SweptFile> files,
                          const std::atomic<bool>& stop);
Deletion DeleteInOrder(DeepStore& store, const std::string& root, std::vector<SweptFile> files,
                       const std::atomic<bool>& stop);

}  // namespace tamp::controller
