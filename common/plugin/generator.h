#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/text.h"
#include "common/base/time.h"
#include "common/model/cluster_config.h"
#include "common/model/table_state.h"
#include "common/plugin/source_work.h"
#include "common/plugin/stream_work.h"

namespace tamp {

// A unit of work for one minion.
struct SubtaskSpec {
  std::vector<std::string> segments;  // Its inputs, in order. It claims them until it ends.
  StringMap configs;                  // Whatever else its executor needs.
  StringMap plugin_state;             // Stored in the same commit as its result.
  std::string reads_set;              // In place of inputs: the set of segments that it reads whole, and leaves free.
  std::vector<StreamRead> reads;      // For a load from streams. It claims these partitions until it ends.
  std::optional<int32_t> partition;   // For a load that writes to no other partition of the table.
  // For a load of removed segments' rows: their keys in `TableState::retired`. Their files stay until it ends.
  std::vector<std::string> undeletes;
  // In place of inputs: segments that it only reads, and leaves free. If one leaves the table before the subtask
  // starts, the subtask is dropped.
  std::vector<std::string> viewed;
  std::string preferred_minion;      // By name. While that one is busy, the subtask waits for it a few seconds.
  std::vector<std::string> imports;  // For a load of files from a folder: their URIs. It claims them until it ends.
  // For a move: the root of the table that gets rows of its inputs. The inputs stay, and its own table does not change.
  std::string target_root;
};

inline const std::vector<std::string>& InputsOf(const SubtaskSpec& spec) {
  return spec.viewed.empty() ? spec.segments : spec.viewed;
}

// A queued, running or parked subtask of the table, of any task type. A staged replacement claims its inputs as one.
struct UnfinishedSubtask {
  std::string_view name;
  std::string_view task_type;
  const SubtaskSpec* spec = nullptr;
  bool parked = false;  // It may never end, so nothing but its own inputs should wait for it.
};

// Everything that a generator may look at.
struct PlanInput {
  const TableState& table;
  const StringMap& task_config;  // The table's block for this task type.
  const std::vector<UnfinishedSubtask>& unfinished;
  const ClusterConfig& cluster;
  Instant now;
  bool by_name = false;                  // A person or a schedule asked for this very task type.
  const StreamViews* streams = nullptr;  // For a type that has sources.
  const FolderViews* folders = nullptr;  // For a type that reads folders. Null if only the config is being judged.
  const TableState* target = nullptr;    // For a type that has a target, if that exists.
};

// Why a segment is in no subtask.
struct Skip {
  std::string segment;
  std::string reason;  // One of the words below, or a plugin's own.
  std::string detail;
};
inline constexpr const char* kNearRetention = "NEAR_RETENTION";
inline constexpr const char* kWithinBuffer = "WITHIN_BUFFER";
inline constexpr const char* kAlreadyMerged = "ALREADY_MERGED";
inline constexpr const char* kClaimed = "CLAIMED";
inline constexpr const char* kParked = "PARKED";
inline constexpr const char* kBelowThreshold = "BELOW_THRESHOLD";
inline constexpr const char* kLaterRun = "LATER_RUN";

// How far one level of a task type that works through time buckets is behind.
struct Arrears {
  std::string level;
  int64_t buckets = 0;  // Those that are past their buffer, and not done.
  // From the oldest of them to the end of the newest past its buffer that has rows. It exceeds `buckets` only as far as
  // that much time has gone by since the work fell due.
  int64_t delay_buckets = 0;
};

struct Plan {
  std::vector<SubtaskSpec> subtasks;
  std::vector<std::string> spent;  // Free segments whose rows are all superseded. A commit alone removes them.
  std::vector<Skip> skipped;
  std::vector<std::string> warnings;  // About the table as a whole, never one per segment.
};

}  // namespace tamp
