#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/catalog/records.h"
#include "controller/sweep_report.h"
#include "controller/sweep_survey.h"

// The sweeper's decisions, as functions of values.
namespace tamp::controller {

// What a table's unfinished subtasks may read or write.
struct FilesInUse {
  std::set<std::string> attempts;  // That are running.
  // When the oldest running subtask that reads a whole set began. It claims nothing, so segments can leave under it.
  std::optional<Instant> reading_since;
  std::set<std::string> undeletes;  // Keys in `TableState::retired`.
  std::set<std::string> uploads;    // Paths under the root.
};
FilesInUse FilesInUseBy(const std::vector<const Subtask*>& unfinished, const TableState& table);

// All of it as of now, and so later than any survey.
struct SweepView {
  const TableState& table;
  const DeltaState& delta;  // Of the published version or a later one.
  FilesInUse in_use;
  int64_t checkpoint = -1;  // The version of the metastore's.
  Millis min_grace{0};
  Instant now;
  Status divergence;  // Set while the Delta log has a version that is not this table's.
};

// For files that wait only for the minimum grace, for publication or for a subtask.
struct Revisit {
  Instant at;
  bool list = false;
};

struct SweepPlan {
  std::vector<SweptFile> segments;   // Retired ones to condemn.
  std::vector<SweptFile> others;     // Files of no segment to condemn.
  std::vector<SweptFile> condemned;  // By earlier commits.
  std::vector<SweptFile> log;        // To delete in this order, once the rest is condemned. They need no commit.
  bool erase_table = false;          // It was deleted, and has no file left to keep.
  FileTally<KeptFile> kept;
  std::optional<Revisit> revisit;
};

// The versions whose time of publication decides what a sweep that lists nothing may delete.
std::set<int64_t> VersionsToDate(const SweepView& view, int64_t published);

// The table's periods count as they are today, so lengthening one after a mistake saves the files. Refuses where the
// deep store has versions that the table lacks, since their files would look abandoned.
Result<SweepPlan> PlanSweep(const SweepView& view, const Survey& survey);

// Whether a sweep that a change of leader or a hold has cut short may be owed, before the next retention run.
bool AwaitsSweep(const TableState& table, Millis min_grace);

}  // namespace tamp::controller
