#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/metastore/watcher.h"
#include "controller/controls.h"

namespace tamp::controller {

struct ReceivedReport {
  std::string attempt_id;
  Report report;
};

// Knows which minions there are, and hears their reports. Minions are known by session: a restart makes a new one.
class Fleet {
 public:
  Fleet(Term& term, const Controls& controls, const std::vector<std::string>& inboxes);

  // It has to delete the report's node, in time.
  std::function<void(const ReceivedReport&)> on_report;
  // It has to end the session's attempts. Any report that the minion sent has been heard before.
  std::function<void(const std::string& session, const MinionVitals&)> on_lost;
  Callback on_change = [] {};

  const std::map<std::string, MinionRecord>& minions() const { return minions_; }
  // A minion that is shutting down counts as drained.
  MinionMode ModeOf(const std::string& session) const;
  const std::vector<std::string>& TagsOf(const std::string& session) const;
  int UsableSlots(const std::string& session) const;
  bool AnyOnline() const;

  // A cancelled attempt that does not stop holds one of the minion's slots. It is left unused until the minion says
  // that it has.
  void NoteBlockedSlot(const std::string& session);
  // A minion that has said nothing has begun nothing. It blocks.
  static Result<MinionVitals> ReadVitals(Metastore& store, const std::string& session);

 private:
  struct Known {
    std::set<std::string> sessions;
    std::set<std::string> inboxes;
    std::set<std::string> reports;
  };
  struct View {
    std::set<std::string> leaving;
    std::map<std::string, MinionRecord> joined;
    std::map<std::string, MinionVitals> lost;
    std::set<std::string> reported;  // Every attempt that has a report node.
    std::vector<ReceivedReport> new_reports;
    StringMap large_reports;  // Node to file.
  };

  static Status ReadMinions(Metastore& store, const Known& known, const Watch& watch, View& view);
  static Status ReadReports(const Stores& stores, const Known& known, const Watch& watch, View& view);
  Watcher<View>::Read PrepareRead() const;
  void OnView(View view);
  void RecountBlockedSlots(const std::string& session);

  Term& term_;
  const Controls& controls_;
  Scope scope_;
  std::map<std::string, MinionRecord> minions_;
  std::set<std::string> leaving_;
  std::map<std::string, int> blocked_slots_;
  std::set<std::string> inboxes_;
  std::set<std::string> handled_reports_;  // Their nodes may be listed until their deletion lands.
  Watcher<View> watcher_;
};

}  // namespace tamp::controller
