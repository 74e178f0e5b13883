#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "controller/term.h"

namespace tamp::controller {

using SubtaskId = int64_t;

// Subtasks of one scheduling run, in order.
struct Task {
  TaskInfo info;
  std::vector<const Subtask*> subtasks;
};

// How a subtask ended for good.
struct Outcome {
  SubtaskState state = SubtaskState::kCompleted;
  Status error;
  const Proposal* proposal = nullptr;  // These two are set if it completed.
  const Commit* committed = nullptr;
};

// Every subtask, and every change of state that one can make. Each change is submitted to the journal, in one
// transaction with any `together` ops. A running subtask has an assignment node, and only such a one has.
class TaskQueue {
 public:
  // Waiting subtasks that can run on the same minions and that are served in order.
  struct Lane {
    std::string table_root;
    std::string task_type;
    std::string minion_tag;

    auto operator<=>(const Lane&) const = default;
  };

  TaskQueue(Term& term, std::vector<Subtask> stored);

  Callback on_change = [] {};
  std::vector<std::function<void(const Subtask&, const Outcome&)>> on_finish;

  const Subtask* Find(SubtaskId id) const;
  const std::map<std::string, Task, std::less<>>& tasks() const { return tasks_; }
  // Only those that are not backing off.
  const std::map<Lane, std::set<SubtaskId>>& lanes() const { return lanes_; }
  const std::map<std::string, const Subtask*, std::less<>>& running_by_attempt() const { return running_; }
  std::vector<const Subtask*> Unfinished(std::string_view table_root) const;

  // Gives the subtask its id, and its name within its task.
  const Subtask& Add(Subtask subtask);
  void Start(SubtaskId id, const std::string& minion_session, const std::string& minion_name, const WorkOrder& order,
             int64_t table_version);
  void Retry(SubtaskId id, const Status& error, Instant not_before, Transaction together);
  // Has it wait again, at no cost in attempts. `trouble` is what its minion met, if anything.
  void Requeue(SubtaskId id, std::string_view trouble, Transaction together);
  // Tells a running subtask to stop reading its streams, and to propose what it has. Any other is left alone.
  void WindDown(SubtaskId id);
  void Finish(SubtaskId id, const Outcome& outcome, Transaction together = {});
  // Ends the unfinished subtasks of a table that claim any of these segments.
  void DropClaimants(std::string_view table_root, const std::vector<std::string>& segments, std::string_view why);
  // For a finished subtask.
  void Forget(SubtaskId id);

 private:
  void Insert(Subtask subtask);
  void Update(SubtaskId id, Transaction together, const std::function<void(Subtask&)>& change);
  void Index(const Subtask& subtask);
  void Unindex(const Subtask& subtask);
  bool AloneInPage(SubtaskId id) const;

  Term& term_;
  Scope scope_;
  SubtaskId next_id_ = 0;
  std::map<SubtaskId, Subtask> subtasks_;
  std::map<std::string, Task, std::less<>> tasks_;
  std::map<Lane, std::set<SubtaskId>> lanes_;
  std::map<std::string, const Subtask*, std::less<>> running_;
  std::map<std::string, std::set<SubtaskId>, std::less<>> unfinished_;  // By table root.
};

// A task's state follows from its subtasks' states.
enum class TaskState : uint8_t { kNotStarted, kInProgress, kCompleted, kFailed };
TaskState StateOf(const Task& task);
// When its last subtask ended, if all have.
std::optional<Instant> FinishTime(const Task& task);

}  // namespace tamp::controller
