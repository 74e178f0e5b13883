#include "controller/rest/task_views.h"

#include <array>

#include "common/base/json.h"

namespace tamp::controller {
namespace {

// In the order of SubtaskState.
constexpr std::array kSubtaskStates{"", "RUNNING", "COMPLETED", "TASK_ERROR", "TIMED_OUT", "DROPPED"};
constexpr std::array kCounters{"waiting", "running", "completed", "error", "timedOut", "dropped"};

void SetTime(Json& object, const char* key, const std::optional<Instant>& time) {
  if (time) object[key] = TimeText(*time);
}

Json SubtaskJson(const Subtask& subtask, const Dispatcher& dispatcher) {
  Json info;
  info["taskId"] = subtask.name;
  info["triggeredBy"] = subtask.task.triggered_by;
  info["taskConfig"] = ConfigJson(subtask);
  info["attempts"] = subtask.attempts;
  if (subtask.state != SubtaskState::kWaiting) info["state"] = StateJson(subtask.state);
  SetTime(info, "startTime", subtask.started);
  SetTime(info, "finishTime", subtask.finished);
  if (!subtask.minion_name.empty()) info["participant"] = subtask.minion_name;
  if (!subtask.info.empty()) info["info"] = subtask.info;
  if (const std::optional<std::string> hold = dispatcher.HoldOn(subtask)) {
    info["held"] = *hold;
    info["info"] = "Held: " + *hold;
  }
  if (!subtask.result.empty()) info["result"] = subtask.result;
  return info;
}

}  // namespace

std::string_view StateName(TaskState state) {
  constexpr std::array kNames{"NOT_STARTED", "IN_PROGRESS", "COMPLETED", "FAILED"};
  return kNames.at(static_cast<size_t>(state));
}

Json StateJson(SubtaskState state) {
  return state == SubtaskState::kWaiting ? Json() : Json(kSubtaskStates.at(static_cast<size_t>(state)));
}

Json CountJson(const Task& task) {
  std::array<int64_t, kCounters.size()> counts{};
  for (const Subtask* subtask : task.subtasks) ++counts.at(static_cast<size_t>(subtask->state));
  Json count{{"total", task.subtasks.size()}, {"unknown", 0}, {"aborted", 0}};
  for (size_t i = 0; i < counts.size(); ++i) count[kCounters.at(i)] = counts.at(i);
  return count;
}

Json ConfigJson(const Subtask& subtask) {
  StringMap configs = subtask.spec.configs;
  configs["tableName"] = subtask.table_name;
  configs["segmentName"] = Join(subtask.spec.segments, ",");
  configs["triggeredBy"] = subtask.task.triggered_by;
  return {{"taskType", subtask.task.type},
          {"configs", configs},
          {"taskId", subtask.name},
          {"tableName", subtask.table_name}};
}

Json DebugJson(const Task& task, const Dispatcher& dispatcher, bool verbose) {
  Json debug;
  debug["taskState"] = StateName(StateOf(task));
  debug["subtaskCount"] = CountJson(task);
  debug["triggeredBy"] = task.info.triggered_by;
  Json& infos = debug["subtaskInfos"] = Json::array();
  std::optional<Instant> first_start;
  for (const Subtask* subtask : task.subtasks) {
    if (subtask->started && (!first_start || subtask->started < first_start)) first_start = subtask->started;
    if (verbose || subtask->state != SubtaskState::kCompleted) infos.push_back(SubtaskJson(*subtask, dispatcher));
  }
  SetTime(debug, "startTime", task.info.created);
  SetTime(debug, "executionStartTime", first_start);
  SetTime(debug, "finishTime", FinishTime(task));
  return debug;
}

std::string TimeText(Instant time) {
  std::string text = FormatIso(time);
  text[text.find('T')] = ' ';
  return text.substr(0, text.find('.')) + " UTC";
}

}  // namespace tamp::controller
