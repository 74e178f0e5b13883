#include "minion/routes.h"

#include <algorithm>
#include <array>

#include "common/base/json.h"

namespace tamp::minion {
namespace {

using Stages = std::vector<ProgressEntry>;

// An attempt leaves the board as it ends, so it is never seen in another state.
constexpr const char* kInProgress = "IN_PROGRESS";
constexpr std::array<std::string_view, 4> kOtherStates{"UNKNOWN", "SUCCEEDED", "CANCELLED", "ERROR"};

int64_t StartMs(const Stages& stages) { return EpochMs(std::ranges::min(stages, {}, &ProgressEntry::began).began); }

Json EntriesJson(const std::string& /*subtask*/, const Stages& stages) {
  Json entries = Json::array();
  for (const ProgressEntry& each : stages) {
    Json& entry = entries.emplace_back();
    entry["ts"] = EpochMs(each.time);
    entry["level"] = "INFO";
    entry["status"] = each.total > 0 ? fmt::format("{}: {} of {}", each.stage, each.done, each.total) : each.stage;
    entry["stage"] = each.stage;
    entry["done"] = each.done;
    entry["total"] = each.total;
  }
  return entries;
}

Json StatsJson(const std::string& subtask, const Stages& stages) {
  Json stats;
  stats["taskId"] = subtask;
  stats["currentStage"] = stages.back().stage;
  stats["currentState"] = kInProgress;
  stats["startTimestamp"] = StartMs(stages);
  stats["endTimestamp"] = 0;
  for (const ProgressEntry& each : stages) {
    const Millis since_report = &each == &stages.back() ? std::max(Millis(0), WallClock() - each.time) : Millis(0);
    Json& timer = stats["stageTimes"][each.stage];
    timer["startTimeMs"] = EpochMs(each.began);
    timer["totalTimeMs"] = (each.spent + since_report).count();
  }
  return stats;
}

Json StateAndProgressJson(const std::string& subtask, const Stages& stages) {
  Json state;
  state["taskState"] = kInProgress;
  state["startTs"] = StartMs(stages);
  state["progress"] = EntriesJson(subtask, stages);
  state["progressStats"] = StatsJson(subtask, stages);
  return state;
}

// No names mean every subtask.
http::Response BySubtask(const ProgressBoard& progress, const std::vector<std::string>& names,
                         Json (*view)(const std::string&, const Stages&)) {
  Json reply = Json::object();
  for (const auto& [subtask, stages] : progress.Read()) {
    if (names.empty() || std::ranges::count(names, subtask) > 0) reply[subtask] = view(subtask, stages);
  }
  return http::JsonResponse(reply);
}

std::vector<std::string> WantedSubtasks(const http::Request& request) {
  return SplitCommaList(request.Query("subtaskNames").value_or(""));
}

Result<http::Response> ProgressByState(const ProgressBoard& progress, const http::Request& request) {
  const std::vector<std::string> names = WantedSubtasks(request);
  const std::string state = ToUpper(request.Query("subTaskState").value_or(""));
  if (!names.empty() && !state.empty()) return Invalid("give subtaskNames or subTaskState, not both");
  // As in Pinot, a word that is no state counts as IN_PROGRESS.
  if (std::ranges::count(kOtherStates, state) > 0) return http::JsonResponse(Json::object());
  return BySubtask(progress, names, StateAndProgressJson);
}

Result<http::Response> ProgressStats(const ProgressBoard& progress, const http::Request& request) {
  const std::string name = request.Query("subtaskName").value_or("");
  if (name.empty()) return Invalid("the parameter subtaskName is required");
  return BySubtask(progress, {name}, StatsJson);
}

}  // namespace

void AddProgressRoutes(http::Router& router, const ProgressBoard& progress) {
  constexpr auto kNames = http::TextParameter("subtaskNames", "Only these subtasks, separated by commas");
  constexpr auto kState = http::TextParameter("subTaskState", "Only subtasks in this state, such as IN_PROGRESS");
  constexpr auto kName = http::TextParameter("subtaskName", "The subtask").Required();
  router.Add(
      {"GET", "/tasks/subtask/progress", "Get the progress of the subtasks that this minion runs", {kNames}},
      [&progress](const http::Request& request) { return BySubtask(progress, WantedSubtasks(request), EntriesJson); });
  router.Add({"GET", "/tasks/subtask/state/progress", "Get their states, progress and stage times", {kNames, kState}},
             [&progress](const http::Request& request) { return ProgressByState(progress, request); });
  router.Add({"GET", "/tasks/subtask/progressStats", "Get the stage times of a running subtask", {kName}},
             [&progress](const http::Request& request) { return ProgressStats(progress, request); });
}

}  // namespace tamp::minion
