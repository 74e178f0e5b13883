#include "common/base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>

#include <array>

#include "common/base/text.h"

namespace tamp {
namespace {

constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn, spdlog::level::err};
constexpr std::array<std::string_view, 4> kLevelNames{"debug", "info", "warning", "error"};

spdlog::logger& Sink() {
  // Never destroyed: threads of the libraries may log while the process exits.
  static spdlog::logger* const logger = [] {
    auto* created = new spdlog::logger("tamp", std::make_shared<spdlog::sinks::stderr_color_sink_mt>());
    created->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %^%l%$ %v", spdlog::pattern_time_type::utc);
    return created;
  }();
  return *logger;
}

}  // namespace

void WriteLog(LogLevel level, std::string_view message) {
  const std::string line = Printable(message);
  Sink().log(kLevels[static_cast<size_t>(level)], spdlog::string_view_t(line));
}

Status SetLogLevel(std::string_view name) {
  for (size_t i = 0; i < kLevels.size(); ++i) {
    if (!EqualsIgnoreCase(name, kLevelNames[i])) continue;
    Sink().set_level(kLevels[i]);
    return {};
  }
  return Invalid("{} is not a log level: use debug, info, warning or error", Quoted(name));
}

}  // namespace tamp
