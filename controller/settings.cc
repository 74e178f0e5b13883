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

Status ReadMillis(const ClusterConfig& config, std::string_view key, Millis& period) {
  if (const std::optional<std::string> text = Lookup(config, key)) {
    const std::optional<int64_t> ms = ParseInteger(*text);
    if (!ms || *ms < 0) return Invalid("{}: {} is not a number of milliseconds", key, Quoted(*text));
    period = Millis(*ms);
  }
  return {};
}

}  // namespace

Result<Settings> ReadSettings(const ClusterConfig& config) {
  Settings settings;
  constexpr std::string_view kCronKey = "controller.task.scheduler.enabled";
  if (const std::optional<std::string> text = Lookup(config, kCronKey)) {
    const std::optional<bool> enabled = ParseBoolean(*text);
    if (!enabled) return Invalid("{}: {} is not true or false", kCronKey, Quoted(*text));
    settings.cron_enabled = *enabled;
  }
  TAMP_TRY(ReadPeriod(config, "controller.task.frequencyPeriod", settings.task_frequency));
  TAMP_TRY(ReadPeriod(config, "controller.retention.frequencyPeriod", settings.retention_frequency));
  TAMP_TRY(ReadMillis(config, "controller.task.expire.time.ms", settings.keep_completed_tasks));
  TAMP_TRY(ReadMillis(config, "controller.task.terminalState.expire.time.ms", settings.keep_failed_tasks));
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
  return {Millis(read("timeoutMs", kDefaultTimeoutMs)),
          static_cast<int>(std::min<int64_t>(read("maxAttemptsPerTask", kDefaultMaxAttempts), INT32_MAX))};
}

std::vector<std::string> UnusableAttemptLimits(const ClusterConfig& config) {
  std::vector<std::string> warnings;
  for (const auto& [key, value] : config) {
    if ((key.ends_with(".timeoutMs") || key.ends_with(".maxAttemptsPerTask")) && ParseInteger(value).value_or(0) <= 0) {
      warnings.push_back(
          fmt::format("{} is ignored, as {} is not a positive whole number", Printable(key), Quoted(value)));
    }
  }
  return warnings;
}

}  // namespace tamp::controller
