#pragma once

#include <fmt/core.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/text.h"

// Where each record lives. These paths are a stored format.
namespace tamp::layout {

// In the metastore.
inline constexpr const char* kCluster = "/cluster";
inline constexpr const char* kClusterConfig = "/cluster/configs";
inline constexpr const char* kEpoch = "/cluster/epoch";
inline constexpr const char* kLeader = "/cluster/leader";
inline constexpr const char* kControls = "/cluster/controls";
inline constexpr const char* kSchedules = "/schedules";
inline constexpr const char* kSchemas = "/schemas";
inline constexpr const char* kTables = "/tables";
inline constexpr const char* kSubtasks = "/subtasks";
inline constexpr const char* kMinions = "/minions";
inline constexpr const char* kAssignments = "/assignments";
inline constexpr const char* kReports = "/reports";
inline constexpr std::array kFolders{kSchemas, kTables, kSubtasks, kMinions, kAssignments, kReports};

inline std::string Child(std::string_view parent, std::string_view name) { return fmt::format("{}/{}", parent, name); }

// The prefix keeps a name such as ".." from being a path.
inline std::string SchemaNode(std::string_view name) { return Child(kSchemas, "s-" + PercentEncode(name)); }

inline std::string Head(std::string_view root) { return Child(kTables, root); }
inline std::string CheckpointPointer(std::string_view root) { return Child(Head(root), "checkpoint"); }
inline std::string Log(std::string_view root) { return Child(Head(root), "log"); }
inline std::string LogEntry(std::string_view root, int64_t version) {
  return fmt::format("{}/{:020}", Log(root), version);
}

// Subtasks are filed in pages, so that no listing grows with the backlog.
constexpr int64_t PageOf(int64_t subtask_id) { return subtask_id / 1000; }
inline std::string SubtaskPage(int64_t id) { return fmt::format("{}/{}", kSubtasks, PageOf(id)); }
inline std::string SubtaskNode(int64_t id) { return fmt::format("{}/{}", SubtaskPage(id), id); }

inline std::string MinionNode(std::string_view session) { return Child(kMinions, session); }
// Beside a minion's node, it says that the minion is shutting down.
inline constexpr std::string_view kLeavingSuffix = ".leaving";
inline std::string Leaving(std::string_view session) { return MinionNode(session).append(kLeavingSuffix); }
// The leader makes it, and the minion keeps its vitals in it.
inline std::string Inbox(std::string_view session) { return Child(kAssignments, session); }
inline std::string Assignment(std::string_view session, std::string_view attempt) {
  return Child(Inbox(session), attempt);
}
// Beside an assignment, it tells the attempt to stop reading and to propose what it has.
inline constexpr std::string_view kWindDownSuffix = ".wind-down";
inline std::string WindDown(std::string_view session, std::string_view attempt) {
  return Assignment(session, attempt).append(kWindDownSuffix);
}
inline std::string ReportNode(std::string_view attempt) { return Child(kReports, attempt); }

// A schedule's mark is named for its table and task type. The one that covers every table has a name of its own.
inline constexpr const char* kPeriodicSchedule = "periodic";
inline std::string ScheduleName(std::string_view root, std::string_view task_type) {
  return fmt::format("{}.{}", root, task_type);
}

// In the deep store.
inline constexpr const char* kFirstClusterMarker = "_tamp/first-cluster.json";
inline std::string ClusterMarker(std::string_view cluster_id) {
  return fmt::format("_tamp/cluster-{}.json", cluster_id);
}
inline std::string LargeRecord(std::string_view id) { return fmt::format("_tamp/records/{}.json", id); }
inline std::string ProbeFile(int64_t epoch) { return fmt::format("_tamp/probe-{}", epoch); }

// The rest are relative to a table's root. Those of Delta Lake are in common/delta/layout.h.
inline constexpr const char* kCheckpointFolder = "_tamp/checkpoints";
inline constexpr const char* kUploadFolder = "_tamp/uploads";
inline constexpr const char* kCommitFolder = "_tamp/commits";
inline constexpr const char* kDefinitionFolder = "_tamp/definitions";  // A lasting copy of each kDefine commit.
inline std::string CheckpointFile(int64_t version, std::string_view id) {
  return fmt::format("{}/{:020}-{}.json", kCheckpointFolder, version, id);
}
inline std::string UploadFile(std::string_view id) { return Child(kUploadFolder, id); }
inline std::string CommitFile(int64_t version) { return fmt::format("{}/{:020}.json", kCommitFolder, version); }
inline std::string DefinitionFile(int64_t version) { return fmt::format("{}/{:020}.json", kDefinitionFolder, version); }
// The version that the name of such a file, or of one in a Delta log, starts with.
inline std::optional<int64_t> VersionInName(std::string_view name) {
  return name.size() > 20 && name.starts_with('0') ? ParseInteger(name.substr(0, 20)) : std::nullopt;
}

}  // namespace tamp::layout
