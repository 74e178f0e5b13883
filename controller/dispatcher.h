#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "controller/fleet.h"
#include "controller/placement.h"
#include "controller/streams.h"

namespace tamp::controller {

// Hands waiting subtasks to minions with free slots.
class Dispatcher {
 public:
  Dispatcher(Term& term, Tables& tables, TaskQueue& queue, HealthGate& gate, Streams& streams, Fleet& fleet,
             Controls& controls);

  // Why a waiting subtask is held, if it is.
  std::optional<std::string> HoldOn(const Subtask& subtask) const;
  // When this leader last found all of a lane held.
  std::optional<Instant> LastHeld(const Lane& lane) const;

  // Looks again at subtasks that wait for one minion.
  void Tick();

 private:
  bool InputsArePublished(const TableState& table, const Subtask& subtask) const;
  void NoteHolds();
  void Wake();
  void Dispatch();
  std::vector<Worker> Workers() const;
  bool Serve(const Lane& lane, std::vector<Worker>& workers);
  void Assign(const Subtask& subtask, const TableState* table, Worker& worker);

  Term& term_;
  Tables& tables_;
  TaskQueue& queue_;
  HealthGate& gate_;
  Streams& streams_;
  Fleet& fleet_;
  Controls& controls_;
  Scope scope_;
  int64_t turn_ = 0;
  std::map<std::string, int64_t> minion_turns_;  // By session.
  std::map<Lane, int64_t> lane_turns_;
  std::map<Lane, Instant> last_held_;
  bool awake_ = false;
};

}  // namespace tamp::controller
