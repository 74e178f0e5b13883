#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/model/cluster_config.h"
#include "common/model/publication.h"
#include "common/plugin/executor.h"
#include "common/plugin/generator.h"

// Everything that Tamp keeps in the metastore, and how it is written there.
namespace tamp {

// Every record carries it. Raise it with any change that an earlier release would misread.
inline constexpr int kRecordFormatVersion = 4;

struct ClusterIdentity {
  std::string id;
};

struct EpochRecord {
  int64_t epoch = 0;
  std::string last_write;  // The id of the leader's latest transaction.
};

struct LeaderRecord {
  std::string session;
  std::string url;
  std::string deep_store;  // A URI, which is how minions learn it.
};

struct TableHead {
  int64_t version = 0;
  std::string commit_id;
  int64_t created_at = 0;  // The version that the node was created with. Only a restored table has another than 0.
};

// A file in the deep store that stands in for a record.
struct FileReference {
  std::string file;
  uint64_t checksum = 0;
};

struct CheckpointRecord {
  int64_t version = -1;  // -1 before the first checkpoint.
  FileReference state;
};

inline constexpr const char* kUntaggedMinion = "minion_untagged";

struct MinionRecord {
  std::string name;
  std::string host;
  int port = 0;
  int slots = 1;
  std::vector<std::string> tags;
};

// What a minion last said of itself. It outlives the minion, so that the leader can tell who may have crashed it.
struct MinionVitals {
  int64_t memory_bytes = 0;
  std::vector<std::string> begun;  // Every attempt that it is running, and perhaps some that have ended.
  int withdrawn = 0;               // Attempts that the leader has ended, and that have yet to stop.
};

enum class MinionMode : uint8_t { kOnline, kDrained, kDisabled };

struct MinionControls {
  MinionMode mode = MinionMode::kOnline;
  std::vector<std::string> tags;  // If there are any, they stand in for the minion's own.
};

struct TableControls {
  bool paused = false;
  bool quarantined = false;
  std::vector<Instant> crashes;  // The latest that its subtasks are known to have caused.
};

// What operators, and crashes, have taken out of service.
struct ControlsRecord {
  std::vector<std::string> stopped_types;
  std::map<std::string, TableControls, std::less<>> tables;    // By root.
  std::map<std::string, MinionControls, std::less<>> minions;  // By name.
};

// How far a schedule has been served.
struct ScheduleMark {
  std::string expression;
  Instant through;
};

// What the subtasks of one scheduling run share. Each holds a copy, so a task needs no record of its own.
struct TaskInfo {
  std::string name;
  std::string type;
  std::string triggered_by;
  std::string minion_tag;  // Empty means any minion.
  Instant created;
  Millis timeout{0};
  int max_attempts = 1;
  int max_per_minion = 0;  // Of its subtasks at once; 0 is no limit.
};

enum class SubtaskState : uint8_t { kWaiting, kRunning, kCompleted, kFailed, kTimedOut, kDropped, kAborted };

// An upload that chooses the name of its segments.
struct NamedUpload {
  std::string name;
  std::string replacement;  // The staged one that awaits this name, if any.
  bool allow_refresh = true;
  std::optional<uint64_t> if_match;  // The checksum that the segment of this name must have.
};

struct Subtask {
  int64_t id = 0;
  std::string name;
  TaskInfo task;
  std::string table_root;
  std::string table_name;
  SubtaskSpec spec;
  std::string idempotency_key;   // Of an upload.
  uint64_t source_checksum = 0;  // Of an upload.
  std::optional<NamedUpload> named;

  SubtaskState state = SubtaskState::kWaiting;
  int attempts = 0;
  std::string attempt_id;  // This and the next five are of the latest attempt.
  int64_t table_version = -1;
  int64_t input_keys = 0;  // The live rows of its inputs at that version.
  std::string minion_session;
  std::string minion_name;
  std::optional<Instant> started;
  std::optional<Instant> finished;
  std::optional<Instant> retry_at;
  std::string info;  // How the latest attempt ended.
  StringMap result;
  bool winding_down = false;  // The running attempt has been told to propose what it has.
  int crashes = 0;            // Minions that were lost while they ran it.
  int64_t memory_bytes = 0;   // What its minion last reported using, in the latest attempt that failed.
  bool parked = false;        // It has failed for good, and keeps its claims until it is retried or dropped.

  bool is_load() const { return spec.segments.empty() && !only_reads(); }
  bool only_reads() const { return !spec.reads_set.empty() || !spec.viewed.empty(); }
  bool ingests() const { return Ingests(spec); }
  bool moves() const { return !spec.target_root.empty(); }
  // Of the table that its files and its commit go to.
  const std::string& written_root() const { return moves() ? spec.target_root : table_root; }
  bool unfinished() const { return state == SubtaskState::kWaiting || state == SubtaskState::kRunning; }
  bool claims() const { return unfinished() || parked; }
};

// A minion's word on one attempt: a proposal, or why there is none.
struct Report {
  std::optional<Proposal> proposal;
  std::string error;
  bool bad_input = false;     // Another attempt would fail alike.
  std::string table_root;     // Where the proposal's files are.
  bool store_failed = false;  // The error came from the deep store.
  bool declined = false;      // The attempt never began.
  int64_t memory_bytes = 0;   // The minion's, when it failed.
};

// A published commit as the deep store keeps it, with what it came to.
struct ArchivedCommit {
  int64_t version = 0;
  Commit commit;
  DefinitionPtr replaced;      // The definition before it, if it changes that.
  int64_t segments_added = 0;  // These three are of the current set.
  int64_t segments_removed = 0;
  int64_t live_rows_gained = 0;
};

// A line of a checkpoint.
struct RetiredEntry {
  std::string key;
  RetiredSegment retired;
};

// For each struct above, and for ClusterConfig, Schema, Commit, Segment, TableState, DeltaState and WorkOrder.
template <typename Record>
std::string Encode(const Record& record);

// NewerFormat for a later release's record, and Corrupt for anything else that is not a `Record`.
template <typename Record>
Result<Record> Decode(std::string_view text);

// By its first bytes alone.
template <typename Record>
bool IsRecord(std::string_view text);

// What `text` refers to, if it is an encoded FileReference.
std::optional<FileReference> AsReference(std::string_view text);

}  // namespace tamp
