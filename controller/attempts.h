#pragma once

#include <set>
#include <string>

#include "controller/fleet.h"
#include "controller/streams.h"

namespace tamp::controller {

// Acts on how attempts end: by a report, by the loss of their minion, or by running for too long.
class Attempts {
 public:
  Attempts(Term& term, Tables& tables, TaskQueue& queue, HealthGate& gate, Streams& streams, Fleet& fleet,
           Controls& controls);

  void Tick();

 private:
  struct Failure {
    Status error;
    Evidence evidence;
    SubtaskState final_state = SubtaskState::kFailed;
  };

  void OnReport(const ReceivedReport& received);
  void OnFailureReport(const ReceivedReport& received, bool excused);
  void OnLost(const std::string& session, const MinionVitals& vitals);
  void TimeOut(const std::string& attempt_id, const Result<MinionVitals>& vitals);
  void Commit(const Subtask& subtask, const Proposal& proposal, Transaction together);
  void DiscardFiles(const Subtask& subtask, const Proposal& proposal);
  void Fail(const Subtask& subtask, const Failure& failure, Transaction together = {});

  Term& term_;
  Tables& tables_;
  TaskQueue& queue_;
  HealthGate& gate_;
  Streams& streams_;
  Fleet& fleet_;
  Controls& controls_;
  Scope scope_;
  std::set<std::string> overdue_;  // Attempts whose minions' vitals are being read.
};

}  // namespace tamp::controller
