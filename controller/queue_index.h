#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "common/catalog/records.h"

namespace tamp::controller {

using SubtaskId = int64_t;
using SubtasksById = std::map<SubtaskId, const Subtask*>;

// Waiting subtasks that can run on the same minions and that are served in order.
struct Lane {
  std::string table_root;
  std::string task_type;
  std::string minion_tag;
  bool ingests = false;
  bool suspect = false;  // Of having crashed a minion.

  auto operator<=>(const Lane&) const = default;
};

// One table's subtasks of one task type.
struct TypeBacklog {
  SubtasksById waiting;
  int64_t running = 0;
  int64_t parked = 0;
};

// A table's subtasks that hold claims.
struct TableWork {
  SubtasksById unfinished;
  SubtasksById loads;  // Those of the unfinished that are.
  SubtasksById parked;
  std::map<std::string, TypeBacklog, std::less<>> by_type;
};

// The ways in which the leader looks up subtasks. One is taken out before it changes, and put back afterwards.
class QueueIndex {
 public:
  // A subtask that is `resting` is in no lane until it is put back without.
  void Put(const Subtask& subtask, bool resting);
  void Take(const Subtask& subtask);

  const TableWork& Of(std::string_view table_root) const;
  const std::map<Lane, std::set<SubtaskId>>& lanes() const { return lanes_; }
  const std::map<std::string, const Subtask*, std::less<>>& running_by_attempt() const { return running_; }

 private:
  std::map<std::string, TableWork, std::less<>> tables_;
  std::map<Lane, std::set<SubtaskId>> lanes_;
  std::map<std::string, const Subtask*, std::less<>> running_;
};

}  // namespace tamp::controller
