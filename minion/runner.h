#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "common/metrics/metrics.h"
#include "common/plugin/plugin.h"
#include "minion/minion.h"
#include "minion/progress.h"

namespace tamp::minion {

struct Resources {
  std::string work_dir;
  int slots = 1;
  int threads = 1;           // For each attempt.
  int64_t memory_bytes = 0;  // For the whole process.
  std::shared_ptr<stream::Clusters> streams;
  std::string minion_name;
  decltype(ExecutionContext::open_folder) open_folder;
};

// Runs attempts through their plugins, each with a scratch folder and its slot's share of the memory.
// It takes the work folder for itself, and clears what an earlier process left there, but for the key indexes
// and the task types' own folders.
// The plugins, the board and the metrics have to outlive every call of it.
Result<Runner> MakeRunner(const Resources& resources, const PluginSet& plugins, ProgressBoard& progress,
                          Metrics& metrics);

}  // namespace tamp::minion
