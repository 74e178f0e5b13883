#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string_view>
#include <utility>

#include "common/base/status.h"

namespace tamp {

enum class LogLevel : uint8_t { kDebug, kInfo, kWarning, kError };

// Writes one line to standard error, whatever the message holds.
void WriteLog(LogLevel level, std::string_view message);
// debug, info, warning or error.
Status SetLogLevel(std::string_view name);

template <LogLevel kLevel>
struct Logger {
  template <typename... Args>
  void operator()(fmt::format_string<Args...> format, Args&&... args) const {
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
