#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/model/cluster_config.h"
#include "common/model/table_state.h"
#include "common/plugin/generator.h"

// An undelete's decisions, apart from its reads and writes.
namespace tamp::controller {

// An ISO-8601 time, epoch milliseconds, or a period before `now`.
Result<Instant> ParseSince(std::string_view text, Instant now);

// The keys in `retired` of the segments whose rows have left the table since then, the latest removal first.
std::vector<std::string> RemovedSince(const TableState& table, Instant since);

// What the deep store has under each path of a table's root that was looked up: the file's size, or nothing.
using FileSizes = std::map<std::string, std::optional<int64_t>, std::less<>>;

struct UndeleteInput {
  const TableState& table;
  Instant since;
  const FileSizes& files;                     // One that is missing here was removed just now, and so exists.
  const std::set<std::string>& being_loaded;  // Keys that unfinished subtasks are bringing back.
  const ClusterConfig& cluster;
  Instant now;
};

struct UndeleteLimits {
  size_t segments_per_commit = 5000;
  size_t segments_per_load = 200;
  int64_t rows_per_load = 5'000'000;  // Unless one segment has more.
};

// These hold keys in `retired`.
struct UndeletePlan {
  std::vector<std::vector<std::string>> commits;  // Of segments that come back as they were.
  std::vector<std::vector<std::string>> loads;    // To be run in this order.
  std::vector<Skip> skipped;
  std::vector<std::string> warnings;
};
inline constexpr const char* kPastRetention = "PAST_RETENTION";
inline constexpr const char* kBeingUndeleted = "IN_PROGRESS";
inline constexpr const char* kFileDamaged = "FILE_DAMAGED";

UndeletePlan PlanUndelete(const UndeleteInput& input, const UndeleteLimits& limits = {});

// Conflict if the table has to be put right first: a replacement is staged, or retention would undo it all.
Status CheckWorthwhile(const TableState& table, const UndeletePlan& plan);

// The rows that readers saw in it.
int64_t LiveRowsOf(const RetiredSegment& retired);

}  // namespace tamp::controller
