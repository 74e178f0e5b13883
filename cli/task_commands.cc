#include <algorithm>
#include <chrono>
#include <set>
#include <thread>

#include "cli/client_commands.h"
#include "cli/output.h"
#include "cli/progress_bar.h"
#include "cli/reports.h"
#include "common/base/checksum.h"
#include "common/base/json.h"

namespace tamp::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Clock::time_point kNever = Clock::time_point::max();
// Long enough for another controller to take over.
constexpr auto kOutageTolerance = std::chrono::seconds(60);
constexpr auto kSlowStart = std::chrono::seconds(10);
// A new target holds work for a moment, until its first probe.
constexpr auto kNotableHold = std::chrono::seconds(1);
constexpr Millis kFirstPoll(10);
constexpr Millis kSlowestPoll(500);

// What a command is limited to. Empty means all.
struct Scope {
  std::string task_type;
  std::string table;
};

Result<Scope> ReadScope(const ApiClient& api, const Arguments& arguments) {
  Scope scope;
  if (!arguments.operands.empty()) scope.task_type = arguments.operands[0];
  if (const std::optional<std::string> table = arguments.Find("table")) {
    TAMP_ASSIGN(scope.table, api.ResolveTable(*table));
  }
  return scope;
}

struct Scheduled {
  std::vector<std::string> types;  // Those that were planned, with or without work.
  std::vector<std::string> tasks;
  std::vector<std::string> errors;
};

Result<Scheduled> ScheduleTasks(const ApiClient& api, const Scope& scope) {
  std::vector<std::string> query;
  if (!scope.task_type.empty()) query.push_back("taskType=" + PercentEncode(scope.task_type));
  if (!scope.table.empty()) query.push_back("tableName=" + PercentEncode(scope.table));
  TAMP_ASSIGN(const Json reply, api.Post("/tasks/schedule?" + Join(query, "&")));
  TAMP_ASSIGN(const StringMap by_type, ToStringMap(reply));
  Scheduled scheduled;
  for (const auto& [key, value] : by_type) {
    if (key != "generationErrors" && key != "schedulingErrors") {
      scheduled.types.push_back(key);
      std::ranges::move(SplitCommaList(value), std::back_inserter(scheduled.tasks));
    } else if (!value.empty()) {
      scheduled.errors.push_back(value);
    }
  }
  if (!scope.task_type.empty() && !by_type.contains(scope.task_type) && scheduled.errors.empty()) {
    return Invalid("{} is not in the task.taskTypeConfigsMap of {}", Quoted(scope.task_type),
                   scope.table.empty() ? "any table" : scope.table);
  }
  return scheduled;
}

Status ErrorsAsStatus(const std::vector<std::string>& errors) {
  return errors.empty() ? Status() : Invalid("{}", Join(errors, "\n"));
}

std::string NothingScheduled(const Scope& scope) {
  return fmt::format("Nothing to schedule. 'tamp plan {}' says why.\n",
                     scope.table.empty() ? "TABLE" : Printable(scope.table));
}

Result<Json> FetchTask(const ApiClient& api, const std::string& name, bool in_full) {
  TAMP_ASSIGN(Json task, api.Get(fmt::format("/tasks/task/{}/debug?{}", PercentEncode(name),
                                             in_full ? "verbosity=1&limit=1000000" : "")));
  if (!task.is_object()) return NotFound("task {} does not exist", Quoted(name));
  task["name"] = name;
  return task;
}

void DrawProgress(const ApiClient& api, const Json& task, ProgressBar& bar, double& most_done) {
  if (!bar.enabled()) return;
  const std::string name = TextField(task, "name");
  const Result<Json> progress =
      api.Send(fmt::format("/tasks/subtask/{}/progress", PercentEncode(name)), {.timeout = std::chrono::seconds(2)});
  // A subtask counts each of its stages from 0, and a bar should not go back.
  most_done = std::max(most_done, SubtasksDone(task, progress.ok() ? *progress : Json()));
  constexpr int64_t kSteps = 1000;
  bar.Update("Subtasks: " + FormatSubtaskCounts(task), static_cast<int64_t>(most_done * kSteps),
             NumberField(Field(task, "subtaskCount"), "total") * kSteps);
}

bool HasBegun(const Json& task) {
  const Json& counts = Field(task, "subtaskCount");
  return NumberField(counts, "waiting") < NumberField(counts, "total");
}

// Says why a task makes no progress: once for each spell of being held, and once if no minion has taken it.
class WaitNotices {
 public:
  std::optional<std::string> Next(const Json& task, Clock::time_point now) {
    const std::string name = TextField(task, "name");
    hold_ = HoldOf(task);
    if (hold_.empty()) {
      tell_hold_at_ = now + kNotableHold;
    } else if (tell_slot_at_ != kNever) {
      tell_slot_at_ = now + kSlowStart;
    }
    if (HasBegun(task)) tell_slot_at_ = kNever;
    if (now >= tell_hold_at_) {
      tell_hold_at_ = kNever;
      return fmt::format("{} is held, and goes on by itself when that ends: {}", name, hold_);
    }
    if (now < tell_slot_at_) return std::nullopt;
    tell_slot_at_ = kNever;
    return name + " is still waiting for a minion with a free slot";
  }

  const std::string& hold() const { return hold_; }

 private:
  std::string hold_;
  Clock::time_point tell_hold_at_ = Clock::now() + kNotableHold;
  Clock::time_point tell_slot_at_ = Clock::now() + kSlowStart;
};

// The task as it ended.
Result<Json> AwaitTask(const ApiClient& api, const std::string& name, Clock::time_point deadline) {
  ProgressBar bar;
  double most_done = 0;
  Clock::time_point answered_at = Clock::now();
  WaitNotices notices;
  for (Millis pause = kFirstPoll;; pause = std::min(pause * 5 / 4, kSlowestPoll)) {
    Result<Json> task = FetchTask(api, name, false);
    const Clock::time_point now = Clock::now();
    if (task.ok()) {
      if (HasEnded(*task)) return task;
      answered_at = now;
      if (const std::optional<std::string> notice = notices.Next(*task, now)) {
        bar.Clear();
        Warn(*notice);
      }
      DrawProgress(api, *task, bar, most_done);
    } else if (task.status().code() != Code::kUnavailable || now - answered_at > kOutageTolerance) {
      return task.status().In("cannot follow " + name);
    }
    if (now >= deadline) {
      return Cancelled("--timeout has passed, and {} has not ended. It carries on.{}", name,
                       notices.hold().empty() ? "" : " It is held: " + notices.hold());
    }
    std::this_thread::sleep_for(pause);
  }
}

// Schedules and waits, once or in rounds.
class TaskRun {
 public:
  TaskRun(const ApiClient& api, Scope scope, Clock::time_point deadline, bool print)
      : api_(api), scope_(std::move(scope)), deadline_(deadline), print_(print) {}

  // `label` stands before each task's line.
  Result<Scheduled> Round(std::string_view label = "") {
    TAMP_ASSIGN(Scheduled scheduled, ScheduleTasks(api_, scope_));
    errors.insert(errors.end(), scheduled.errors.begin(), scheduled.errors.end());
    for (const std::string& name : scheduled.tasks) {
      TAMP_ASSIGN(const Json task, AwaitTask(api_, name, deadline_));
      if (print_) Print(fmt::format("{}{}: {}\n", label, Printable(name), FormatSubtaskCounts(task)));
      if (std::string failure = FailureOf(task); !failure.empty()) errors.push_back(std::move(failure));
      ended.push_back(task);
      seen_end_.insert(name);
    }
    return scheduled;
  }

  Status Repeat() {
    while (true) {
      TAMP_ASSIGN(const Scheduled scheduled, Round());
      if (!errors.empty() || scheduled.tasks.empty()) return {};
    }
  }

  Status UntilDone() {
    std::map<uint64_t, size_t> rounds_by_work;
    while (true) {
      const size_t round = rounds_by_work.size() + 1;
      TAMP_ASSIGN(const Scheduled scheduled, Round(fmt::format("Round {}: ", round)));
      if (!errors.empty()) return {};
      if (scheduled.tasks.empty()) {
        TAMP_ASSIGN(const bool may_have_more, AwaitOthers(scheduled.types));
        if (!may_have_more) return Conclude(scheduled.types, round - 1);
      } else {
        TAMP_ASSIGN(const uint64_t work, DigestOfWork(scheduled.tasks));
        if (const auto [earlier, is_new] = rounds_by_work.emplace(work, round); !is_new) {
          return Conflict(
              "the plan does not converge: round {} was given the same work as round {}. See 'tamp task status {}'",
              round, earlier->second, Printable(scheduled.tasks.front()));
        }
      }
      if (Clock::now() >= deadline_) return Cancelled("--timeout has passed, and there may be more to do");
    }
  }

  Json ended = Json::array();
  std::vector<std::string> errors;

 private:
  // Of the subtasks' tables, inputs and settings.
  Result<uint64_t> DigestOfWork(const std::vector<std::string>& tasks) const {
    RunningChecksum digest;
    for (const std::string& name : tasks) {
      TAMP_ASSIGN(const Json subtasks, api_.Get(fmt::format("/tasks/task/{}/config", PercentEncode(name))));
      for (const Json& subtask : subtasks)
        digest.Add(TextField(subtask, "taskType") + DumpJson(Field(subtask, "configs")));
    }
    return digest.value();
  }

  // A plan is also empty while someone else's task holds the inputs. True if one has ended since the last call.
  Result<bool> AwaitOthers(const std::vector<std::string>& types) {
    bool any = false;
    const std::string route = scope_.table.empty() ? "taskstates" : PercentEncode(scope_.table) + "/state";
    for (const std::string& type : types) {
      TAMP_ASSIGN(const Json reply, api_.Get(fmt::format("/tasks/{}/{}", PercentEncode(type), route)));
      TAMP_ASSIGN(const StringMap states, ToStringMap(reply));
      for (const auto& [name, state] : states) {
        if (!seen_end_.insert(name).second) continue;
        any = true;
        if (state == "COMPLETED" || state == "FAILED" || state == "ABORTED") continue;
        Warn(fmt::format("waiting for {}, which was scheduled earlier", Printable(name)));
        const Result<Json> task = AwaitTask(api_, name, deadline_);
        if (!task.ok() && task.status().code() != Code::kNotFound) return task.status();
      }
    }
    return any;
  }

  // Parked subtasks keep their inputs out of the plan too.
  Status Conclude(const std::vector<std::string>& types, size_t rounds) const {
    TAMP_ASSIGN(const Json parked, api_.Get("/tasks/parked?tableName=" + PercentEncode(scope_.table)));
    for (const Json& subtask : parked) {
      if (std::ranges::count(types, TextField(Field(subtask, "taskConfig"), "taskType")) == 0) continue;
      return Conflict("the plan is empty, but {} is parked: {}. 'tamp task retry' releases it",
                      TextField(subtask, "taskId"), TextField(subtask, "info"));
    }
    int64_t subtasks = 0;
    for (const Json& task : ended) subtasks += NumberField(Field(task, "subtaskCount"), "completed");
    if (print_ && rounds > 0)
      Print(fmt::format("Done: {} subtask(s) completed in {} round(s), and the plan is empty.\n", subtasks, rounds));
    return {};
  }

  const ApiClient& api_;
  Scope scope_;
  Clock::time_point deadline_;
  bool print_;
  std::set<std::string> seen_end_;
};

Status Run(const ApiClient& api, const Arguments& arguments) {
  TAMP_ASSIGN(const Clock::time_point deadline, ReadDeadline(arguments));
  TAMP_ASSIGN(const Scope scope, ReadScope(api, arguments));
  TaskRun run(api, scope, deadline, !arguments.Switch("json"));
  Status outcome;
  if (arguments.Switch("until-done")) {
    outcome = run.UntilDone();
  } else {
    outcome = arguments.Switch("repeat") ? run.Repeat() : run.Round().status();
  }
  if (!outcome.ok()) run.errors.push_back(outcome.message());
  Show(arguments, {{"tasks", run.ended}, {"errors", run.errors}},
       run.ended.empty() && run.errors.empty() ? NothingScheduled(scope) : "");
  return ErrorsAsStatus(run.errors);
}

Status Schedule(const ApiClient& api, const Arguments& arguments) {
  TAMP_ASSIGN(const Scope scope, ReadScope(api, arguments));
  TAMP_ASSIGN(const Scheduled scheduled, ScheduleTasks(api, scope));
  Json tasks = Json::array();
  std::string text = scheduled.tasks.empty() && scheduled.errors.empty() ? NothingScheduled(scope) : "";
  for (const std::string& name : scheduled.tasks) {
    tasks.emplace_back()["name"] = name;
    text += fmt::format("Scheduled {}\n", Printable(name));
  }
  Show(arguments, {{"tasks", tasks}, {"errors", scheduled.errors}}, text);
  return ErrorsAsStatus(scheduled.errors);
}

// A scheduled task's name ends in the millisecond of its making, which is finer than its `startTime`.
std::string AgeKey(const Json& task) {
  const std::string name = TextField(task, "name");
  return TextField(task, "startTime") + name.substr(name.rfind('_') + 1) + name;
}

Status ListTasks(const ApiClient& api, const Arguments& arguments) {
  TAMP_ASSIGN(const Scope scope, ReadScope(api, arguments));
  Json types = Json::array({scope.task_type});
  if (scope.task_type.empty()) {
    TAMP_ASSIGN(types, api.Get("/tasks/tasktypes"));
  }
  std::map<std::string, Json> by_age;
  for (const Json& type : types) {
    const std::string table = scope.table.empty() ? "" : "/" + PercentEncode(scope.table);
    TAMP_ASSIGN(const Json named,
                api.Get(fmt::format("/tasks/{}{}/debug", PercentEncode(ScalarText(type).value_or("")), table)));
    for (const auto& entry : named.items()) {
      Json task = entry.value();
      task["name"] = entry.key();
      by_age[AgeKey(task)] = task;
    }
  }
  Json tasks = Json::array();
  for (auto& entry : by_age) tasks.push_back(std::move(entry.second));
  Show(arguments, tasks, FormatTaskList(tasks));
  return {};
}

Status DescribeTask(const ApiClient& api, const Arguments& arguments) {
  TAMP_ASSIGN(const Json task, FetchTask(api, arguments.operands[0], true));
  Show(arguments, task, FormatTaskDetails(task));
  return {};
}

Status Plan(const ApiClient& api, const Arguments& arguments) {
  TAMP_ASSIGN(const std::string table, api.ResolveTable(arguments.operands[0]));
  const std::optional<std::string> type = arguments.Find("task-type");
  TAMP_ASSIGN(const Json plan, api.Get(fmt::format("/tables/{}/plan{}", PercentEncode(table),
                                                   type ? "?taskType=" + PercentEncode(*type) : "")));
  Show(arguments, plan, FormatPlan(plan, arguments.Switch("all")));
  return {};
}

Command Scoped(std::string name, std::string summary, const ClientRun& run, std::vector<Flag> flags = {}) {
  flags.insert(flags.begin(), Flag{.name = "table", .value_name = "TABLE", .help = "Only this table"});
  return ClientCommand({.name = std::move(name),
                        .summary = std::move(summary),
                        .operands = "[TYPE]",
                        .max_operands = 1,
                        .flags = std::move(flags)},
                       run);
}

}  // namespace

Status RunFreshTask(const ApiClient& api, const std::string& task_type, const std::string& table) {
  for (bool last_try = false;;) {
    TaskRun run(api, {task_type, table}, kNever, false);
    TAMP_TRY(run.Round());
    if (last_try || !run.ended.empty() || !run.errors.empty()) return ErrorsAsStatus(run.errors);
    TAMP_ASSIGN(const Json earlier, api.Get(fmt::format("/tasks/{}/{}/debug", task_type, PercentEncode(table))));
    last_try = true;
    for (const auto& task : earlier.items()) {
      if (HasEnded(task.value())) continue;
      TAMP_TRY(AwaitTask(api, task.key(), kNever));
      last_try = false;
    }
  }
}

void AddTaskCommands(std::vector<Command>& commands) {
  commands.push_back(
      Scoped("task run", "Schedule tasks and wait for them. TYPE is one task type, such as MergeRollupTask.", Run,
             {{.name = "until-done", .help = "Run rounds until the plan is empty; fail if work is parked or repeats"},
              {.name = "repeat", .help = "Schedule again after each round that had work, with no such checks"},
              {.name = "timeout",
               .value_name = "PERIOD",
               .help = "Stop waiting, and fail, after this long. Tasks carry on"}}));
  commands.push_back(Scoped("task schedule", "Schedule tasks without waiting for them", Schedule));
  commands.push_back(Scoped("task list", "List tasks, oldest first", ListTasks));
  commands.push_back(ClientCommand({.name = "task status",
                                    .summary = "Show a task and its subtasks",
                                    .operands = "TASK",
                                    .min_operands = 1,
                                    .max_operands = 1},
                                   DescribeTask));
  commands.push_back(
      ClientCommand({.name = "plan",
                     .summary = "Show what would be scheduled for a table, and why the rest would not",
                     .operands = "TABLE",
                     .min_operands = 1,
                     .max_operands = 1,
                     .flags = {{.name = "task-type", .value_name = "TYPE", .help = "Only this task type"},
                               {.name = "all", .help = "List every segment"}}},
                    Plan));
}

}  // namespace tamp::cli
