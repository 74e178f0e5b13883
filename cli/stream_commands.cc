#include <algorithm>
#include <chrono>
#include <thread>

#include "cli/client_commands.h"
#include "cli/output.h"
#include "cli/reports.h"
#include "cli/retry.h"
#include "cli/stream_reports.h"
#include "common/base/json.h"

namespace tamp::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Millis kPollPeriod{100};
constexpr auto kSlowCommit = std::chrono::seconds(10);
// About 30 s, for another controller to take over.
constexpr Patience kThroughFailover{.retries = 8};

// The controller takes a name with no suffix to be the REALTIME table.
std::string RouteOf(const Arguments& arguments, std::string_view route) {
  return fmt::format("/tables/{}/{}", PercentEncode(arguments.operands[0]), route);
}

// With a parameter for each flag that was given.
Result<std::string> CallOf(const Arguments& arguments, std::string_view route) {
  std::vector<std::string> query;
  for (const std::string flag : {"from", "partitions", "topic", "comment"}) {
    const std::optional<std::string> value = arguments.Find(flag);
    if (!value) continue;
    // The controller would take an empty list to mean every partition.
    if (flag != "comment" && SplitCommaList(*value).empty()) return Invalid("{} is empty", arguments.Describe(flag));
    query.push_back(fmt::format("{}={}", flag == "from" ? "consumeFrom" : flag, PercentEncode(*value)));
  }
  return RouteOf(arguments, route) + "?" + Join(query, "&");
}

Status ShowStatus(const Arguments& arguments, const Result<Json>& status) {
  if (!status.ok()) {
    return WithFlagFor("`partitions`", "--partitions", WithFlagFor("consumeFrom", "--from", status.status()));
  }
  Show(arguments, *status, FormatStreamStatus(*status));
  return {};
}

Status Describe(const ApiClient& api, const Arguments& arguments) {
  return ShowStatus(arguments, api.Get(RouteOf(arguments, "pauseStatus")));
}

Status Pause(const ApiClient& api, const Arguments& arguments) {
  TAMP_ASSIGN(const std::string call, CallOf(arguments, "pauseConsumption"));
  return ShowStatus(arguments, api.Post(call));
}

bool StandsStill(const Json& status) {
  const Json& partitions = Field(status, "partitions");
  return Field(status, "pauseFlag") == true ||
         std::any_of(partitions.begin(), partitions.end(),
                     [](const Json& partition) { return TextField(partition, "state") == "HALTED"; });
}

Status Resume(const ApiClient& api, const Arguments& arguments) {
  TAMP_ASSIGN(const std::string call, CallOf(arguments, "resumeConsumption"));
  TAMP_ASSIGN(const Json before, api.Get(RouteOf(arguments, "pauseStatus")));
  TAMP_TRY(ShowStatus(arguments, api.Post(call)));
  if (arguments.Find("from") && !StandsStill(before)) {
    Warn("--from moved nothing, as the table was not paused and no partition was halted");
  }
  return {};
}

// The partitions that have yet to commit. A new leader does not know the old one's job, so it is asked for another.
Result<std::vector<std::string>> Outstanding(const ApiClient& api, const std::string& call, std::string& job) {
  const auto fetch = [&] { return api.Get("/tables/forceCommitStatus/" + PercentEncode(job)); };
  Result<Json> status = fetch();
  if (status.status().code() == Code::kNotFound) {
    TAMP_ASSIGN(const Json started, api.Post(call));
    job = TextField(started, "forceCommitJobId");
    status = fetch();
  }
  TAMP_TRY(status);
  return TextListField(*status, "segmentsYetToBeCommitted");
}

Status AwaitCommit(const ApiClient& api, const Arguments& arguments, const std::string& call, std::string job,
                   Clock::time_point deadline) {
  const Clock::time_point slow_at = Clock::now() + kSlowCommit;
  for (bool warned = false;; std::this_thread::sleep_for(kPollPeriod)) {
    // This comes first, since a partition may halt in the very commit that takes it past the job's offset.
    TAMP_ASSIGN(const Json status,
                WithRetries(kThroughFailover, [&] { return api.Get(RouteOf(arguments, "pauseStatus")); }));
    TAMP_ASSIGN(const std::vector<std::string> outstanding,
                WithRetries(kThroughFailover, [&] { return Outstanding(api, call, job); }));
    if (outstanding.empty()) return {};
    const std::vector<Standstill> standstills = StandstillsOf(status, outstanding);
    for (const Standstill& standstill : standstills) {
      if (standstill.needs_resume) return Conflict("cannot commit everything: {}", standstill.text);
    }
    const std::string why = standstills.empty() ? "'tamp task list' shows their subtasks" : standstills.front().text;
    const std::string waiting = fmt::format("{} yet to commit: {}", Counted(std::ssize(outstanding), "partition"), why);
    if (Clock::now() >= deadline) return Cancelled("--timeout has passed, with {}", waiting);
    if ((!standstills.empty() || Clock::now() >= slow_at) && !std::exchange(warned, true)) Warn(waiting);
  }
}

Status Commit(const ApiClient& api, const Arguments& arguments) {
  TAMP_ASSIGN(const Clock::time_point deadline, ReadDeadline(arguments));
  TAMP_ASSIGN(const std::string call, CallOf(arguments, "forceCommit"));
  TAMP_ASSIGN(const Json started, api.Post(call));
  TAMP_TRY(AwaitCommit(api, arguments, call, TextField(started, "forceCommitJobId"), deadline));
  return Describe(api, arguments);
}

Status Health(const ApiClient& api, const Arguments& arguments) {
  TAMP_ASSIGN(const Json targets, api.Get("/health/targets"));
  Show(arguments, targets, FormatTargets(targets));
  return {};
}

}  // namespace

void AddStreamCommands(std::vector<Command>& commands) {
  const Flag comment{.name = "comment", .value_name = "TEXT", .help = "Why, for 'stream status' to show"};
  const Flag partitions{.name = "partitions", .value_name = "LIST", .help = "Only these partitions, such as 0,2"};
  commands.push_back(
      OnOneTable("stream status", "Show how far each partition is read, and why it stands still", Describe));
  commands.push_back(OnOneTable("stream pause", "Stop reading a table's topics until it is resumed", Pause, {comment}));
  commands.push_back(OnOneTable("stream resume", "Resume a paused table and its halted partitions", Resume,
                                {{.name = "from",
                                  .value_name = "PLACE",
                                  .help = "smallest, largest, an offset, a period back from now or an ISO instant. "
                                          "Without it, reading goes on where it stopped"},
                                 partitions,
                                 {.name = "topic", .value_name = "TOPIC", .help = "Only this topic's partitions"},
                                 comment}));
  commands.push_back(OnOneTable(
      "stream commit", "Commit all that the topics hold now, and wait for that", Commit,
      {partitions, {.name = "timeout", .value_name = "PERIOD", .help = "Stop waiting, and fail, after this long"}}));
}

void AddHealthCommand(std::vector<Command>& commands) {
  commands.push_back(ClientCommand(
      {.name = "health", .summary = "Show which brokers and stores are up, and the work that waits for them"}, Health));
}

}  // namespace tamp::cli
