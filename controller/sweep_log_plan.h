#pragma once

#include <cstdint>
#include <vector>

#include "controller/sweep_report.h"
#include "controller/sweep_survey.h"

namespace tamp::controller {

struct LogLimits {
  Instant keep_since;         // Every version that was the latest at some time since then stays readable.
  Instant settled_before;     // A checkpoint that is younger neither goes nor takes the place of anything.
  int64_t oldest_needed = 0;  // It and all later versions stay, whatever their age.
  int64_t checkpoint = -1;    // The version of the metastore's.
};

// The files of the Delta log and of Tamp's history that no kept version needs. Each log's are oldest first.
std::vector<SweptFile> PlanLogCleanUp(const Survey& survey, const LogLimits& limits);

}  // namespace tamp::controller
