#include "controller/rest/task_views.h"

#include <algorithm>
#include <array>

#include "common/base/json.h"
#include "controller/secrets.h"

namespace tamp::controller {
namespace {

// In the order of SubtaskState.
constexpr std::array kSubtaskStates{"", "RUNNING", "COMPLETED", "TASK_ERROR", "TIMED_OUT", "DROPPED", "TASK_ABORTED"};
constexpr std::array kCounters{"waiting", "running", "completed", "error", "timedOut", "dropped", "aborted"};

void SetTime(Json& object, const char* key, const std::optional<Instant>& time) {
  if (time) object[key] = TimeText(*time);
}

}  // namespace

TaskPart::TaskPart(const Task& task, const std::vector<const TableState*>& tables, std::vector<std::string> names)
    : task_(&task), names_(std::move(names)) {
  if (tables.empty()) tally_ = task.tally;
  for (const TableState* table : tables) {
    roots_.push_back(table->root);
    if (const auto found = task.by_table.find(table->root); found != task.by_table.end()) tally_.Merge(found->second);
  }
}

std::vector<const Subtask*> TaskPart::Subtasks() const {
  const auto admits = [](const std::vector<std::string>& wanted, const std::string& value) {
    return wanted.empty() || std::ranges::count(wanted, value) > 0;
  };
  std::vector<const Subtask*> subtasks = task_->subtasks;
  std::erase_if(subtasks, [&](const Subtask* subtask) {
    return !admits(roots_, subtask->table_root) || !admits(names_, subtask->name);
  });
  return subtasks;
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
  if (subtask.parked) info["parked"] = true;
  if (subtask.crashes > 0) info["crashes"] = subtask.crashes;
  if (subtask.memory_bytes > 0) info["memoryBytes"] = subtask.memory_bytes;
  if (!subtask.result.empty()) info["result"] = subtask.result;
  return info;
}

std::string_view StateName(const TaskPart& task, const Controls& controls) {
  if (task.tally().unfinished() > 0 && controls.IsStopped(task.info().type)) return "STOPPED";
  constexpr std::array kNames{"NOT_STARTED", "IN_PROGRESS", "COMPLETED", "FAILED", "ABORTED"};
  return kNames.at(static_cast<size_t>(task.tally().state()));
}

Json StateJson(SubtaskState state) {
  return state == SubtaskState::kWaiting ? Json() : Json(kSubtaskStates.at(static_cast<size_t>(state)));
}

Json CountJson(const Tally& tally) {
  Json count{{"total", tally.total()}, {"unknown", 0}};
  for (size_t i = 0; i < kCounters.size(); ++i) count[kCounters.at(i)] = tally.In(static_cast<SubtaskState>(i));
  if (tally.parked() > 0) count["parked"] = tally.parked();
  return count;
}

Json ConfigJson(const Subtask& subtask) {
  StringMap configs = subtask.spec.configs;
  configs["tableName"] = subtask.table_name;
  configs["segmentName"] = Join(InputsOf(subtask.spec), ",");
  configs["triggeredBy"] = subtask.task.triggered_by;
  for (const StreamRead& read : subtask.spec.reads) {
    configs[fmt::format("offsets.{}-{}", read.topic, read.partition)] =
        fmt::format("[{}, {})", read.offsets.first, read.offsets.end);
  }
  return {{"taskType", subtask.task.type},
          {"configs", Masked(configs)},
          {"taskId", subtask.name},
          {"tableName", subtask.table_name}};
}

Json DebugJson(const TaskPart& task, const Leader& leader, const DebugOptions& options) {
  const Tally& tally = task.tally();
  Json debug;
  debug["taskState"] = StateName(task, leader.controls);
  debug["subtaskCount"] = CountJson(tally);
  debug["triggeredBy"] = task.info().triggered_by;
  Json& infos = debug["subtaskInfos"] = Json::array();
  const int64_t listable = tally.total() - (options.verbose ? 0 : tally.In(SubtaskState::kCompleted));
  int64_t room_for_waiting = options.limit - (listable - tally.In(SubtaskState::kWaiting));
  int64_t omitted = 0;
  for (const Subtask* subtask : task.Subtasks()) {
    if (!options.verbose && subtask->state == SubtaskState::kCompleted) continue;
    if (std::ssize(infos) >= options.limit || (subtask->state == SubtaskState::kWaiting && room_for_waiting-- <= 0)) {
      ++omitted;
    } else {
      infos.push_back(SubtaskJson(*subtask, leader.dispatcher));
    }
  }
  if (omitted > 0) debug["omittedSubtasks"] = omitted;
  SetTime(debug, "startTime", task.info().created);
  SetTime(debug, "executionStartTime", tally.first_start());
  SetTime(debug, "finishTime", tally.finish_time());
  return debug;
}

std::string TimeText(Instant time) {
  std::string text = FormatIso(time);
  text[text.find('T')] = ' ';
  return text.substr(0, text.find('.')) + " UTC";
}

}  // namespace tamp::controller
