#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "common/base/ids.h"
#include "common/catalog/record_store.h"
#include "common/metastore/session_keeper.h"
#include "common/metastore/watcher.h"
#include "minion/vitals.h"

namespace tamp::minion {

// What the minion tells a running attempt.
struct Signals {
  std::atomic<bool> cancelled = false;
  std::atomic<bool> winding_down = false;
  bool in_spare_slot = false;  // Set before it starts.
};

// Carries out one attempt, blocking. It is called from several threads.
using Runner = std::function<Result<Proposal>(const WorkOrder& order, DeepStore& store, const Signals& signals)>;
using DeepStoreOpener = std::function<Result<std::shared_ptr<DeepStore>>(std::string_view uri)>;

// All that a minion takes from the world.
struct Environment {
  EventLoop& loop;
  Connector connect;
  DeepStoreOpener open_deep_store;
  Runner run;
  IdSource ids;
  MinionRecord self;
  std::function<int64_t()> memory_in_use = [] { return 0; };
};

// Registers, runs what the leader assigns, and reports how it went. It never changes a table, and keeps nothing
// across sessions: the leader reassigns the work of a session that has ended. It lives on its loop's thread.
class Minion {
 public:
  explicit Minion(Environment environment);
  ~Minion();

  bool registered() const { return stores_.deep != nullptr; }
  // Nothing on this side keeps it from working.
  bool healthy() const { return registered() || awaits_leader_; }
  int slots() const { return environment_.self.slots; }
  int running() const { return static_cast<int>(occupants_.size()); }

  // Takes no more work, and calls `done` when what it has is handed in. What still runs after `patience` is
  // cancelled, and loses no attempt.
  void Drain(Millis patience, Callback done);

 private:
  // It is known from when its assignment is read until the leader deletes that.
  struct Attempt {
    Result<WorkOrder> order;
    bool taken_up = false;  // It has been given a slot, or declined.
    bool reported = false;
    std::shared_ptr<Signals> signals = std::make_shared<Signals>();
  };
  // An attempt in a slot. A cancelled one holds it until it stops.
  struct Occupant {
    bool spare = false;
    bool launched = false;
  };
  // What a read of the inbox starts from.
  struct Knowledge {
    std::string session_id;
    Stores stores;
    MinionRecord self;
    std::set<std::string> attempts;
  };
  struct Inbox {
    std::shared_ptr<DeepStore> deep_store;
    std::vector<std::string> attempts;  // With the nodes that wind them down.
    std::map<std::string, Attempt> new_attempts;
  };

  static Result<Inbox> ReadInbox(const Knowledge& known, const DeepStoreOpener& open_deep_store, const Watch& watch);
  void OnSession(std::shared_ptr<Metastore> session);
  Watcher<Inbox>::Read PrepareRead() const;
  void OnInbox(Inbox inbox);
  void StartAttempts();
  void Launch(const std::string& attempt_id);
  void Decline(const std::string& attempt_id, std::string why);
  MinionVitals Vitals() const;
  void PublishNews();
  void WatchMemory();
  void SendReport(const std::string& attempt_id, std::string report);
  void EmptyOutbox();
  void CancelAll();
  void CheckDrained();
  void EndDrain();

  Environment environment_;
  Scope scope_;
  Stores stores_;  // The deep store is set once this session has registered.
  std::string session_id_;
  bool awaits_leader_ = false;
  bool watching_memory_ = false;
  bool draining_ = false;
  bool gave_up_ = false;  // The drain ran out of time.
  Callback on_drained_;
  std::map<std::string, Occupant> occupants_;
  std::map<std::string, Attempt> attempts_;
  StringMap outbox_;  // Reports, by attempt.
  bool sending_ = false;
  std::unique_ptr<VitalsWriter> vitals_;
  std::unique_ptr<Watcher<Inbox>> inbox_;
  SessionKeeper sessions_;
};

}  // namespace tamp::minion
