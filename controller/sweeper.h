#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "controller/sweep_deletion.h"
#include "controller/sweep_plan.h"
#include "controller/tables.h"
#include "controller/task_queue.h"

namespace tamp::controller {

// Deletes the files that no kept version of a table names. A commit condemns them, they are deleted once that commit is
// durable and published, and another commit forgets them, so a new leader picks up at any step. The store is asked
// first, and what goes is decided afterwards, in the event that makes the commit. A table has one sweep at a time.
class Sweeper {
 public:
  enum class Reach : uint8_t {
    kRemoved,     // What the table's state tells of. It calls the store only for files that are due.
    kEverything,  // Also leavings and the logs, which takes a listing of the table's folders.
  };
  // It is dropped if the lead is lost first.
  using Reply = std::function<void(const Result<SweepReport>&)>;

  Sweeper(Term& term, Tables& tables, TaskQueue& queue);
  ~Sweeper();

  // Begins one, after any that is under way. `reply` is called once it has ended, or is held up by publishing.
  void Sweep(const std::string& root, Reach reach, Reply reply = {});
  // What a sweep of everything would do. It changes nothing.
  void DryRun(const std::string& root, Reply reply);
  // A hold also stops the deletions that are under way.
  void OnHoldChanged(const TableState& table);
  void Tick();

 private:
  struct Request {
    Reach reach = Reach::kRemoved;
    std::string caller;
    std::vector<Reply> replies;
  };
  struct Run {
    std::string root;
    Request request;
    std::optional<Request> next;
    std::shared_ptr<std::atomic<bool>> stop = std::make_shared<std::atomic<bool>>(false);
    DefinitionPtr planned_under;
    std::deque<SweptFile> condemned;  // These two are still to be deleted.
    std::deque<SweptFile> log;
    bool more = false;  // More is due than one round condemns.
    SweepReport report;
    Status error;
  };

  void Begin(const std::string& root, Request request);
  void BeginRound(Run& run);
  void OnSurvey(Run& run, Result<Survey> survey);
  void Condemn(Run& run, SweepPlan plan);
  void DeleteCondemned(Run& run);
  void CleanLog(Run& run);
  void Erase(Run& run);
  // Calls `then` with what was deleted of the first of `files`, which are taken off it.
  void DeleteSome(Run& run, std::deque<SweptFile>& files, decltype(&DeleteInOrder) how,
                  std::function<void(const Deletion&)> then);
  void Fail(Run& run, const Status& error);
  void Finish(Run& run);

  Status Append(const Run& run, Commit commit);
  void ScheduleRevisit(const std::string& root, Revisit revisit);
  void ResumeIfOwed(const TableState& table);
  SweepView ViewOf(const std::string& root, const DeltaState& delta) const;
  int64_t Published(const std::string& root) const { return tables_.publisher().ProgressOf(root).version; }
  // Scope::Await, for only a few tables at a time.
  template <typename Work, typename Then>
  void CallStore(Work work, Then then);
  void StartStoreCalls();

  Term& term_;
  Tables& tables_;
  TaskQueue& queue_;
  Scope scope_;
  std::map<std::string, Run> runs_;  // These two are by root. Only Finish removes a run, so its steps may refer to it.
  std::map<std::string, Revisit> revisits_;
  std::deque<Callback> waiting_calls_;
  int running_calls_ = 0;
};

// Conflict, naming the hold, if the table is on one.
Status CheckNotOnHold(const TableState& table);

}  // namespace tamp::controller
