#include "minion/routes.h"

#include <algorithm>

#include "common/base/json.h"

namespace tamp::minion {

void AddProgressRoute(http::Router& router, const ProgressBoard& progress) {
  router.Add("GET", "/tasks/subtask/progress", [&progress](const http::Request& request) {
    const std::vector<std::string> wanted = SplitCommaList(request.Query("subtaskNames").value_or(""));
    Json reply = Json::object();
    for (const auto& [subtask, entries] : progress.Read()) {
      if (!wanted.empty() && std::ranges::count(wanted, subtask) == 0) continue;
      for (const auto& [time, stage, done, total] : entries) {
        const std::string status = total > 0 ? fmt::format("{}: {} of {}", stage, done, total) : stage;
        reply[subtask].push_back({{"ts", EpochMs(time)},
                                  {"level", "INFO"},
                                  {"status", status},
                                  {"stage", stage},
                                  {"done", done},
                                  {"total", total}});
      }
    }
    return http::JsonResponse(reply);
  });
}

}  // namespace tamp::minion
