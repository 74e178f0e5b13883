#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "common/base/status.h"

namespace tamp {

enum class LogLevel : uint8_t { kDebug, kInfo, kWarning, kError };

// Writes one line to standard error, whatever the message holds.
void WriteLog(LogLevel level, std::string_view message);
// debug, info, warning or error.
Status SetLogLevel(std::string_view name);
// text or json.
Status SetLogFormat(std::string_view name);
bool LogsJson();

// What a line is about. JSON lines carry those that are set as fields.
struct About {
  std::string table;
  std::string subtask;  // Its name begins with its task's.
  std::string attempt;
  std::string task;  // Where there is no subtask.
};

// While it lives, what this thread logs is about that.
class LogScope {
 public:
  explicit LogScope(About about);
  LogScope(const LogScope&) = delete;
  LogScope& operator=(const LogScope&) = delete;
  ~LogScope();

 private:
  About about_;
  const About* outer_;
};

template <LogLevel kLevel>
struct Logger {
  template <typename... Args>
  void operator()(fmt::format_string<Args...> format, Args&&... args) const {
    WriteLog(kLevel, fmt::format(format, std::forward<Args>(args)...));
  }
  template <typename... Args>
  void operator()(About about, fmt::format_string<Args...> format, Args&&... args) const {
    const LogScope scope(std::move(about));
    WriteLog(kLevel, fmt::format(format, std::forward<Args>(args)...));
  }
};
inline constexpr Logger<LogLevel::kDebug> LogDebug;
inline constexpr Logger<LogLevel::kInfo> LogInfo;
inline constexpr Logger<LogLevel::kWarning> LogWarning;
inline constexpr Logger<LogLevel::kError> LogError;

// For clean-up whose failure harms nothing.
inline void LogIfFailed(const Status& status) {
  if (!status.ok()) WriteLog(LogLevel::kWarning, status.message());
}

}  // namespace tamp
