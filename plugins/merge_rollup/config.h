#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/base/time.h"
#include "common/model/table_definition.h"
#include "common/plugin/task_keys.h"

namespace tamp::merge_rollup {

inline constexpr const char* kTaskType = "MergeRollupTask";
inline constexpr const char* kMoveType = "RealtimeToOfflineSegmentsTask";

enum class MergeType : uint8_t { kConcat, kRollup, kDedup };
enum class Aggregation : uint8_t { kSum, kMin, kMax, kFirstWithTime, kLastWithTime };

// What one merge does to rows.
struct MergeSettings {
  std::string level;
  MergeType type = MergeType::kConcat;
  std::optional<Millis> bucket;    // Outputs are cut at its multiples. Every configured level has one.
  std::optional<Millis> round_to;  // Positive.
  int64_t max_rows_per_segment = 5'000'000;
  std::vector<std::string> erased_columns;
  std::map<std::string, Aggregation, std::less<>> aggregations;  // Of metrics only. One that is absent is summed.
  bool copies_chunks = true;                                     // A concat may keep large row groups as they are.
  bool checks_copied_files = true;                               // Those of files that are not segments.
};

struct Level {
  MergeSettings settings;
  Millis buffer{0};
  int64_t max_rows_per_task = 50'000'000;
  int64_t max_parallel_buckets = 1;
};

// Refuses a table whose rows have to keep their ids: an upsert or a dedup table, or one that rows are moved from.
Status CheckMergeable(const TableDefinition& table);

// Whether the merge may give a row another key or another partition.
bool MayChangeKeys(const TableDefinition& table, const MergeSettings& settings);

// The keys' prefix is "<level>." in a block that has levels, and otherwise none.
Result<MergeSettings> ReadSettings(const TableDefinition& table, const TaskKeys& keys, std::string_view bucket_key);

// The levels of a task block, from the shortest bucket to the longest. An error names the key.
Result<std::vector<Level>> ParseLevels(const TableDefinition& table, const StringMap& task_config);

// What is allowed in a task block, but is probably a mistake.
std::vector<std::string> Doubts(const TableDefinition& table, const StringMap& task_config,
                                const std::vector<Level>& levels);

// A subtask's configs fix its settings at planning time. Reading them checks them against the table as it is now.
StringMap ToSubtaskConfigs(const MergeSettings& settings);
Result<MergeSettings> FromSubtaskConfigs(const TableDefinition& table, const StringMap& configs);

}  // namespace tamp::merge_rollup
