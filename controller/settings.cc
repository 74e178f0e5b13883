#include "controller/settings.h"

#include <algorithm>

namespace tamp::controller {
namespace {

constexpr int64_t kDefaultTimeoutMs = 3'600'000;
constexpr int64_t kDefaultMaxAttempts = 3;

Status ReadPeriod(const ClusterConfig& config, std::string_view key, Millis& period) {
  if (const std::optional<std::string> text = Lookup(config, key)) {
    TAMP_ASSIGN(period, ParsePeriod(*text).In(key));
  }
  return {};
}

Status ReadMinimumGrace(const ClusterConfig& config, std::string_view key, Millis& period) {
  Millis given = period;
  TAMP_TRY(ReadPeriod(config, key, given));
  if (given < std::chrono::seconds(1)) return Invalid("{} must be at least 1s", key);
  period = given;
  return {};
}

Status ReadMillis(const ClusterConfig& config, std::string_view key, Millis& period) {
  if (const std::optional<std::string> text = Lookup(config, key)) {
    const std::optional<int64_t> ms = ParseInteger(*text);
    if (!ms || *ms < 0) return Invalid("{}: {} is not a number of milliseconds", key, Quoted(*text));
    period = Millis(*ms);
  }
  return {};
}

Status ReadFlag(const ClusterConfig& config, std::string_view key, bool& flag) {
  if (const std::optional<std::string> text = Lookup(config, key)) {
    const std::optional<bool> value = ParseBoolean(*text);
    if (!value) return Invalid("{}: {} is not true or false", key, Quoted(*text));
    flag = *value;
  }
  return {};
}

Status ReadSeconds(const ClusterConfig& config, std::string_view key, Millis& period) {
  if (const std::optional<std::string> text = Lookup(config, key)) {
    const int64_t seconds = ParseInteger(*text).value_or(0);
    if (seconds < 1 || seconds > 86'400)
      return Invalid("{}: {} is not a whole number from 1 to 86400", key, Quoted(*text));
    period = std::chrono::seconds(seconds);
  }
  return {};
}

Status ReadLimit(const ClusterConfig& config, std::string_view key, int64_t& limit) {
  if (const std::optional<std::string> text = Lookup(config, key)) {
    const std::optional<int64_t> value = ParseInteger(*text);
    if (!value) return Invalid("{}: {} is not a whole number", key, Quoted(*text));
    limit = *value;
  }
  return {};
}

// A key with a bad value keeps its default. Gives the first error.
Status ReadEach(const ClusterConfig& config, Settings& settings) {
  for (const Status& read : {
           ReadFlag(config, "controller.task.scheduler.enabled", settings.cron_enabled),
           ReadPeriod(config, "controller.task.frequencyPeriod", settings.task_frequency),
           ReadFlag(config, "controller.task.skipLateCronSchedule", settings.skip_late_firings),
           ReadSeconds(config, "controller.task.maxCronScheduleDelayInSeconds", settings.max_firing_delay),
           ReadLimit(config, "minion.maxAllowedSubTasksPerTask", settings.max_subtasks),
           ReadLimit(config, "controller.task.queue.maxSize", settings.max_listed_tasks),
           ReadLimit(config, "controller.task.queue.capacity", settings.queue_capacity),
           ReadLimit(config, "controller.task.queue.warningThreshold", settings.queue_warning),
           ReadLimit(config, "controller.task.queue.maxDeletesPerCycle", settings.max_trimmed_at_once),
           ReadPeriod(config, "controller.retention.frequencyPeriod", settings.retention_frequency),
           ReadMinimumGrace(config, "controller.sweeper.minGracePeriod", settings.min_grace),
           ReadMillis(config, "controller.task.expire.time.ms", settings.keep_completed_tasks),
           ReadMillis(config, "controller.task.terminalState.expire.time.ms", settings.keep_failed_tasks),
           ReadFlag(config, kAllowLocalFilesKey, settings.allows_local_sources),
           ReadFlag(config, "health.monitor.enabled", settings.health.monitor.enabled),
           ReadFlag(config, "health.partitionPause.enabled", settings.health.pause_partitions),
           ReadSeconds(config, "health.probe.intervalSeconds", settings.health.monitor.probe_interval),
       }) {
    TAMP_TRY(read);
  }
  return {};
}

}  // namespace

Result<Settings> ReadSettings(const ClusterConfig& config) {
  Settings settings;
  TAMP_TRY(ReadEach(config, settings));
  return settings;
}

Settings SettingsOrDefaults(const ClusterConfig& config) {
  Settings settings;
  std::ignore = ReadEach(config, settings);
  return settings;
}

AttemptLimits ReadAttemptLimits(const ClusterConfig& config, std::string_view task_type, std::string_view minion_tag) {
  const auto read = [&](std::string_view setting, int64_t fallback) {
    for (const std::string& key :
         {fmt::format("{}.{}.{}", task_type, minion_tag, setting), fmt::format("{}.{}", task_type, setting)}) {
      const int64_t value = ParseInteger(Lookup(config, key).value_or("")).value_or(0);
      if (value > 0) return value;
    }
    return fallback;
  };
  const auto count = [&](std::string_view setting, int64_t fallback) {
    return static_cast<int>(std::min<int64_t>(read(setting, fallback), INT32_MAX));
  };
  return {Millis(read("timeoutMs", kDefaultTimeoutMs)), count("maxAttemptsPerTask", kDefaultMaxAttempts),
          count("numConcurrentTasksPerInstance", 0)};
}

std::vector<std::string> UnusableAttemptLimits(const ClusterConfig& config) {
  std::vector<std::string> warnings;
  for (const auto& [key, value] : config) {
    const bool is_limit = key.ends_with(".timeoutMs") || key.ends_with(".maxAttemptsPerTask") ||
                          key.ends_with(".numConcurrentTasksPerInstance");
    if (is_limit && ParseInteger(value).value_or(0) <= 0) {
      warnings.push_back(
          fmt::format("{} is ignored, as {} is not a positive whole number", Printable(key), Quoted(value)));
    }
  }
  return warnings;
}

}  // namespace tamp::controller
