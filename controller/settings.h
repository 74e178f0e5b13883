#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/base/time.h"
#include "common/health/monitor.h"
#include "common/model/cluster_config.h"

namespace tamp::controller {

inline constexpr const char* kAllowLocalFilesKey = "controller.ingestFromURI.allowLocalFileSystem";

struct HealthSettings {
  health::Settings monitor;
  bool pause_partitions = true;
};

// The cluster config keys that the controller itself obeys.
struct Settings {
  bool cron_enabled = true;
  Millis task_frequency{0};  // Not positive means never.
  bool skip_late_firings = false;
  Millis max_firing_delay = std::chrono::minutes(10);
  Millis retention_frequency = std::chrono::hours(6);
  Millis min_grace = std::chrono::seconds(10);  // Before any file is deleted, whatever its table says.
  Millis keep_completed_tasks = std::chrono::hours(24);
  Millis keep_failed_tasks = std::chrono::hours(72);
  // In each of these, a number that is not positive means no limit.
  int64_t max_subtasks = -1;      // Of one task.
  int64_t max_listed_tasks = -1;  // These three are for each task type.
  int64_t queue_capacity = -1;
  int64_t queue_warning = 5000;
  int64_t max_trimmed_at_once = 100;
  bool allows_local_sources = true;  // Under the roots that the server's flags give, and so by default nowhere.
  HealthSettings health;
};

// An error names the key. Keys that mean nothing here are left alone.
Result<Settings> ReadSettings(const ClusterConfig& config);
// For a stored config, which an earlier release may have accepted without knowing all of its keys.
Settings SettingsOrDefaults(const ClusterConfig& config);

struct AttemptLimits {
  Millis timeout;
  int max_attempts = 0;
  int max_per_minion = 0;  // 0 is no limit.
};

// `<type>.<tag>.<setting>` wins over `<type>.<setting>`, and a bad value falls through to the next.
AttemptLimits ReadAttemptLimits(const ClusterConfig& config, std::string_view task_type, std::string_view minion_tag);
// A warning for each such bad value.
std::vector<std::string> UnusableAttemptLimits(const ClusterConfig& config);

}  // namespace tamp::controller
