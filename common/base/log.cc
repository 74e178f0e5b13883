#include "common/base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>

#include <array>
#include <atomic>

#include "common/base/json.h"
#include "common/base/time.h"

namespace tamp {
namespace {

constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn, spdlog::level::err};
constexpr std::array<std::string_view, 4> kLevelNames{"debug", "info", "warning", "error"};

constexpr const char* kTextPattern = "%Y-%m-%dT%H:%M:%S.%eZ %^%l%$ %v";

std::atomic<bool> logs_json = false;
thread_local const About* subject = nullptr;

spdlog::logger& Sink() {
  // Never destroyed: threads of the libraries may log while the process exits.
  static spdlog::logger* const logger = [] {
    auto* created = new spdlog::logger("tamp", std::make_shared<spdlog::sinks::stderr_color_sink_mt>());
    created->set_pattern(kTextPattern, spdlog::pattern_time_type::utc);
    return created;
  }();
  return *logger;
}

std::string JsonLine(LogLevel level, std::string_view message) {
  Json line{{"time", FormatIso(WallClock())}, {"level", kLevelNames[static_cast<size_t>(level)]}, {"message", message}};
  const auto add = [&](const char* field, const std::string& value) {
    if (!value.empty()) line[field] = value;
  };
  if (subject != nullptr) {
    const std::string& subtask = subject->subtask;
    add("table", subject->table);
    add("task", subtask.empty() ? subject->task : subtask.substr(0, subtask.rfind('_')));
    add("subtask", subtask);
    add("attempt", subject->attempt);
  }
  return DumpJson(line);
}

}  // namespace

LogScope::LogScope(About about) : about_(std::move(about)), outer_(std::exchange(subject, &about_)) {}

LogScope::~LogScope() { subject = outer_; }

void WriteLog(LogLevel level, std::string_view message) {
  const spdlog::level::level_enum severity = kLevels[static_cast<size_t>(level)];
  if (!Sink().should_log(severity)) return;
  const std::string line = logs_json ? JsonLine(level, message) : Printable(message);
  Sink().log(severity, spdlog::string_view_t(line));
}

Status SetLogFormat(std::string_view name) {
  const bool json = EqualsIgnoreCase(name, "json");
  if (!json && !EqualsIgnoreCase(name, "text"))
    return Invalid("{} is not a log format: use text or json", Quoted(name));
  logs_json = json;
  Sink().set_pattern(json ? "%v" : kTextPattern, spdlog::pattern_time_type::utc);
  return {};
}

bool LogsJson() { return logs_json; }

Status SetLogLevel(std::string_view name) {
  for (size_t i = 0; i < kLevels.size(); ++i) {
    if (!EqualsIgnoreCase(name, kLevelNames[i])) continue;
    Sink().set_level(kLevels[i]);
    return {};
  }
  return Invalid("{} is not a log level: use debug, info, warning or error", Quoted(name));
}

}  // namespace tamp
