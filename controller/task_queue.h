#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "controller/queue_index.h"
#include "controller/settings.h"
#include "controller/tally.h"
#include "controller/term.h"

namespace tamp::controller {

// Subtasks of one scheduling run, in order.
struct Task {
  TaskInfo info;
  std::vector<const Subtask*> subtasks;
  Tally tally;
  std::map<std::string, Tally, std::less<>> by_table;  // By root.
};

// What a failed attempt leaves in its subtask's record, beside the error.
struct Evidence {
  bool crashed = false;  // Its minion was lost while it ran.
  int64_t memory_bytes = 0;
};

// How a subtask ended.
struct Outcome {
  SubtaskState state = SubtaskState::kCompleted;
  Status error;
  const Proposal* proposal = nullptr;  // These two are set if it completed.
  const Commit* committed = nullptr;
  Evidence evidence;
  bool parks = false;
};

// Among the subtasks of one table and type that this leader has listed. Parked ones are left out.
struct LatestEnds {
  std::optional<Instant> completed;
  std::optional<Instant> failed;
  std::string failure;
};

// Every subtask, and every change of state that one can make. Each change is submitted to the journal, in one
// transaction with any `together` ops. A running subtask has an assignment node, and only such a one has.
class TaskQueue {
 public:
  TaskQueue(Term& term, std::vector<Subtask> stored);

  Callback on_change = [] {};
  std::vector<std::function<void(const Subtask&, const Outcome&)>> on_finish;

  const Subtask* Find(SubtaskId id) const;
  const Subtask* FindRunning(std::string_view attempt_id) const;
  const std::map<std::string, Task, std::less<>>& tasks() const { return tasks_; }
  const std::map<std::string, int64_t, std::less<>>& tasks_by_type() const { return tasks_by_type_; }
  // Only those that are not backing off.
  const std::map<Lane, std::set<SubtaskId>>& lanes() const { return index_.lanes(); }
  const TableWork& WorkOf(std::string_view table_root) const { return index_.Of(table_root); }
  const LatestEnds& EndsOf(const std::string& table_root, const std::string& task_type) const;
  // These four give copies, so the caller may change the subtasks as it goes.
  std::vector<const Subtask*> Running() const;
  std::vector<const Subtask*> Unfinished(std::string_view table_root) const;
  std::vector<const Subtask*> Parked(std::string_view table_root) const;
  std::vector<const Subtask*> Claimants(std::string_view table_root) const;  // The unfinished and the parked.

  // Gives the subtask its id, and its name within its task.
  const Subtask& Add(Subtask subtask);
  void Start(SubtaskId id, const std::string& minion_session, const std::string& minion_name, const WorkOrder& order,
             int64_t table_version);
  void Retry(SubtaskId id, const Status& error, Instant not_before, Evidence evidence, Transaction together);
  // Has it wait again, at no cost in attempts. `trouble` is what its minion met, if anything.
  void Requeue(SubtaskId id, std::string_view trouble, Transaction together = {}, Evidence evidence = {});
  // Tells a running subtask to stop reading its streams, and to propose what it has. Any other is left alone.
  void WindDown(SubtaskId id);
  // For one that holds claims. A parked one thus ends a second time.
  void Finish(SubtaskId id, const Outcome& outcome, Transaction together = {});
  // Has a parked subtask wait again, with all its attempts before it.
  void Reopen(SubtaskId id, const AttemptLimits& limits);
  // Ends the subtasks of a table that claim any of these segments.
  void DropClaimants(std::string_view table_root, const std::vector<std::string>& segments, std::string_view why);
  // For a task whose tally is settled.
  void Forget(const Task& task);

 private:
  const Subtask& Insert(Subtask subtask);
  void Update(SubtaskId id, Transaction together, const std::function<void(Subtask&)>& change);
  void Index(const Subtask& subtask);
  void Unindex(const Subtask& subtask);
  bool AloneInPage(SubtaskId id) const;

  Term& term_;
  Scope scope_;
  SubtaskId next_id_ = 0;
  std::map<SubtaskId, Subtask> subtasks_;
  std::map<std::string, Task, std::less<>> tasks_;
  std::map<std::string, int64_t, std::less<>> tasks_by_type_;
  std::map<std::pair<std::string, std::string>, LatestEnds> ends_;  // By table root and task type.
  QueueIndex index_;
};

}  // namespace tamp::controller
