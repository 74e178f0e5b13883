#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/base/time.h"
#include "common/health/monitor.h"
#include "common/model/cluster_config.h"

namespace tamp::controller {

struct HealthSettings {
  health::Settings monitor;
  bool pause_partitions = true;
};

// The cluster config keys that the controller itself obeys.
struct Settings {
  bool cron_enabled = true;
  Millis task_frequency{0};  // Not positive means never.
  Millis retention_frequency = std::chrono::hours(6);
  Millis min_grace = std::chrono::seconds(10);  // Before any file is deleted, whatever its table says.
  Millis keep_completed_tasks = std::chrono::hours(24);
  Millis keep_failed_tasks = std::chrono::hours(72);
  HealthSettings health;
};

// An error names the key. Keys that mean nothing here are left alone.
Result<Settings> ReadSettings(const ClusterConfig& config);
// For a stored config, which an earlier release may have accepted without knowing all of its keys.
Settings SettingsOrDefaults(const ClusterConfig& config);

struct AttemptLimits {
  Millis timeout;
  int max_attempts = 0;
};

// `<type>.<tag>.<setting>` wins over `<type>.<setting>`, and a bad value falls through to the next.
AttemptLimits ReadAttemptLimits(const ClusterConfig& config, std::string_view task_type, std::string_view minion_tag);
// A warning for each such bad value.
std::vector<std::string> UnusableAttemptLimits(const ClusterConfig& config);

}  // namespace tamp::controller
