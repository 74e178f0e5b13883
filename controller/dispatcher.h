#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "common/metastore/watcher.h"
#include "controller/streams.h"

namespace tamp::controller {

// Hands waiting subtasks to minions with free slots, and acts on how their attempts end.
class Dispatcher {
 public:
  Dispatcher(Term& term, Tables& tables, TaskQueue& queue, HealthGate& gate, Streams& streams,
             const std::vector<std::string>& inboxes);

  // The live minions, by session.
  const std::map<std::string, MinionRecord>& minions() const { return minions_; }
  std::map<std::string, int> RunningByMinion() const;
  // The outage that a waiting subtask is held for, if any.
  std::optional<std::string> HoldOn(const Subtask& subtask) const;

  // Ends attempts that have run for too long, and looks again at subtasks that wait for one minion.
  void Tick();

 private:
  struct ReceivedReport {
    std::string attempt_id;
    Report report;
    std::optional<FileReference> stored_in;
  };
  struct FleetView {
    std::set<std::string> sessions;
    std::map<std::string, MinionRecord> joined;
    std::set<std::string> reported;  // Every attempt that has a report node.
    std::vector<ReceivedReport> new_reports;
  };

  static Result<FleetView> ReadFleet(const Stores& stores, const std::set<std::string>& known_sessions,
                                     const std::set<std::string>& known_reports, const Watch& watch);
  Watcher<FleetView>::Read PrepareRead() const;
  void OnFleet(FleetView view);
  void OnReport(const ReceivedReport& received);
  void OnFailure(const std::string& attempt_id, const Report& report, bool excused);
  void Commit(const Subtask& subtask, const Proposal& proposal, Transaction together);
  void DiscardFiles(const Subtask& subtask, const Proposal& proposal);
  void FailAttempt(const Subtask& subtask, const Status& error, SubtaskState final_state, Transaction together = {});
  void RemoveLostMinions(const std::set<std::string>& live);

  void Wake();
  void Dispatch();
  bool Serve(const std::set<SubtaskId>& lane, std::map<std::string, int>& running);
  bool Assign(const Subtask& subtask, const std::string& session);

  Term& term_;
  Tables& tables_;
  TaskQueue& queue_;
  HealthGate& gate_;
  Streams& streams_;
  Scope scope_;
  std::map<std::string, MinionRecord> minions_;
  std::set<std::string> inboxes_;
  std::set<std::string> handled_reports_;     // Their nodes may be listed until their deletion lands.
  std::map<std::string, int64_t> last_turn_;  // By session.
  int64_t turn_ = 0;
  TaskQueue::Lane last_lane_;
  bool awake_ = false;
  Watcher<FleetView> watcher_;
};

}  // namespace tamp::controller
