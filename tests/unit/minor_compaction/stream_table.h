#pragma once

#include <list>
#include <string>
#include <vector>

#include "common/plugin/plugin.h"
#include "tests/support/results.h"
#include "tests/support/tables.h"

namespace tamp::test {

// One commit of a stream.
struct Arrival {
  int64_t rows = 10;
  Millis late{0};     // How long before the commit its earliest row is.
  RowIds supersedes;  // In an upsert table.
  int32_t partition = 0;
};

// The stream table `clicks`, whose every change goes through Apply. Executors are played on the metadata alone.
class StreamTable {
 public:
  static constexpr int64_t kRowBytes = 40;

  // Each is a JSON merge patch for the config. With an upsertConfig or a dedupConfig, the key is page.
  explicit StreamTable(const std::vector<std::string>& patches = {});

  // Returns the segment's name: s0, s1 and so on.
  std::string Load(const Arrival& arrival = {});
  void LoadMany(int commits, const Arrival& arrival = {});

  // Fails the test unless each segment is accounted for once, and no claimed one is taken.
  Plan PlanOf(const TaskPlugin& plugin) const;
  // Removes the plan's spent segments, and starts its subtasks. Returns how many.
  size_t Schedule(const TaskPlugin& plugin, Millis takes = Millis(0));
  // Commits the subtasks whose time has come.
  void Finish();
  void Expire();

  TableState state;
  ClusterConfig cluster;
  Instant now = March(1);

  // Kept apart from Segment::minor_rewrites: the ids that have been through more than 0, 1, 2... minor compactions.
  std::vector<RowIds> rewritten;
  int64_t rows_loaded = 0;
  int64_t rows_rewritten = 0;
  Millis longest_span{0};                 // Of a minor compaction's output.
  std::map<std::string, int> commits_of;  // By task type.

 private:
  struct Running {
    std::string type;
    SubtaskSpec spec;
    Instant ends;
    RowIds kept;  // As of its start.
  };

  Segment OutputOf(const Running& subtask);
  void CountRewrite(const Segment& output);

  std::list<Running> running_;
  int loads_ = 0;
  int outputs_ = 0;
};

inline constexpr const char* kUpsert = R"({"upsertConfig": {"mode": "FULL"}})";
// A patch that lists a task type.
std::string TaskOf(const std::string& type, const StringMap& block);

}  // namespace tamp::test
