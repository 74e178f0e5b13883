#pragma once

#include <string>
#include <vector>

#include "common/base/json_fwd.h"

// The replies of the health and stream routes as text for people.
namespace tamp::cli {

// Unhealthy targets come first.
std::string FormatTargets(const Json& targets);

// `status` is the reply of pauseStatus.
std::string FormatStreamStatus(const Json& status);

struct Standstill {
  std::string text;
  bool needs_resume = false;  // Otherwise it ends by itself.
};
// Why each of these partitions, named as topic-partition, is not being read, if it is not.
std::vector<Standstill> StandstillsOf(const Json& status, const std::vector<std::string>& partitions);

}  // namespace tamp::cli
