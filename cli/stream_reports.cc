#include "cli/stream_reports.h"

#include <algorithm>

#include "cli/output.h"
#include "cli/reports.h"
#include "common/base/json.h"

namespace tamp::cli {
namespace {

std::string CountIfKnown(const Json& object, const char* key) {
  return Field(object, key).is_null() ? "" : CountField(object, key);
}

std::string ReasonOf(const Json& partition) {
  const std::string reason = TextField(partition, "reason");
  return TextField(partition, "reasonCode") + (reason.empty() ? "" : ": " + reason);
}

// Offsets have no commas, so that they can be given to --from.
std::string FormatPartitions(const Json& partitions) {
  if (partitions.empty()) return "No partition is known yet.\n";
  Rows rows;
  for (const Json& partition : partitions) {
    const Json& lost = Field(partition, "lost");
    rows.push_back({TextField(partition, "topic"), TextField(partition, "partition"), TextField(partition, "state"),
                    TextField(partition, "nextOffset"), TextField(partition, "endOffset"),
                    CountIfKnown(partition, "lag"),
                    lost.is_null() ? "" : TextField(lost, "firstOffset") + "-" + TextField(lost, "lastOffset"),
                    CountField(partition, "deadLetters"), ReasonOf(partition)});
  }
  return FormatTable({{"TOPIC"},
                      {"PARTITION", true},
                      {"STATE"},
                      {"NEXT", true},
                      {"END", true},
                      {"LAG", true},
                      {"LOST"},
                      {"DEAD LETTERS", true},
                      {"REASON"}},
                     rows);
}

}  // namespace

std::string FormatTargets(const Json& targets) {
  Rows rows;
  for (const bool healthy : {false, true}) {
    for (const Json& target : targets) {
      if ((TextField(target, "status") == "HEALTHY") != healthy) continue;
      rows.push_back({TextField(target, "category"), TextField(target, "address"), TextField(target, "status"),
                      TextField(target, "since"), CountField(target, "heldSubtasks"),
                      CountField(target, "pausedPartitions"), TextField(target, "reason")});
    }
  }
  return FormatTable({{"CATEGORY"}, {"ADDRESS"}, {"STATUS"}, {"SINCE"}, {"HELD", true}, {"PAUSED", true}, {"REASON"}},
                     rows);
}

std::string FormatStreamStatus(const Json& status) {
  const bool paused = Field(status, "pauseFlag") == true;
  const std::string since = TextField(status, "timestamp");
  Rows facts{{"Consumption", (paused ? "paused" : "on") + (since.empty() ? "" : " since " + since)}};
  if (const std::string comment = TextField(status, "comment"); !comment.empty()) facts.push_back({"Comment", comment});
  if (const int64_t subtasks = std::ssize(Field(status, "consumingSegments")); subtasks > 0) {
    facts.push_back({paused ? "Stopping" : "Unfinished", Counted(subtasks, "subtask")});
  }
  for (const std::string& error : TextListField(status, "errors")) facts.push_back({"Cannot read", error});
  return FormatTable({{}, {}}, facts) + "\n" + FormatPartitions(Field(status, "partitions"));
}

std::vector<Standstill> StandstillsOf(const Json& status, const std::vector<std::string>& partitions) {
  std::vector<Standstill> standstills;
  for (const Json& partition : Field(status, "partitions")) {
    const std::string name = TextField(partition, "topic") + "-" + TextField(partition, "partition");
    const std::string state = TextField(partition, "state");
    if ((state != "HALTED" && state != "PAUSED") || std::ranges::count(partitions, name) == 0) continue;
    standstills.push_back({fmt::format("{} is {} ({})", name, ToLower(state), ReasonOf(partition)),
                           state == "HALTED" || TextField(partition, "reasonCode") == "ADMINISTRATIVE"});
  }
  return standstills;
}

}  // namespace tamp::cli
