#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/archive/writer.h"
#include "controller/term.h"

namespace tamp::controller {

// Has each table's commits published once they are durable, and checkpoints what is published. Tables do not wait for
// each other, and nothing but the deletion of files waits for them.
class Publisher {
 public:
  struct Progress {
    int64_t version = -1;                  // The latest that Delta readers are known to see.
    std::optional<Instant> waiting_since;  // The time of the oldest commit after it.
    Status problem;                        // Why the latest try failed, if it did.

    // The Delta log holds a version that is not this cluster's.
    Status Divergence() const { return problem.code() == Code::kConflict ? problem : Status(); }
  };
  using OnCheckpoint = std::function<void(const std::string& root, const CheckpointRecord&)>;

  Publisher(Term& term, OnCheckpoint on_checkpoint);

  // `head` is the table as the backlog's commits leave it.
  void Track(const TableState& head, Backlog backlog);
  // The commit that has just made `head`. Its transaction is submitted before this event ends.
  void Add(const TableState& head, const Commit& commit);
  // Has a checkpoint written, though none is due.
  void Checkpoint(const std::string& root);
  // For a table that is idle.
  void Forget(const std::string& root) { tables_.erase(root); }

  Progress ProgressOf(std::string_view root) const;
  bool IsIdle(std::string_view root) const;
  // The callbacks run in a later event, unless the table is forgotten first.
  void WhenPublished(const std::string& root, int64_t version, Callback callback);
  // The state is that of the published version or a later one, and is only valid during the call, which may add
  // commits but must not forget the table.
  void Inspect(const std::string& root, std::function<void(const DeltaState&)> look);

 private:
  struct Table {
    std::string name;
    std::shared_ptr<archive::Writer> writer;  // While `publishing`, another thread has it.
    std::vector<Commit> undurable;
    std::vector<Commit> durable;
    std::deque<Instant> unpublished;  // The times of the latest commits.
    int64_t head = -1;
    int64_t published = -1;
    int64_t delta_checkpoint = -1;
    int64_t own_checkpoint = -1;
    bool wants_checkpoint = false;
    bool publishing = false;
    bool checkpointing = false;
    int failures = 0;  // These two are in a row.
    int checkpoint_failures = 0;
    bool backing_off = false;
    Status problem;
    std::multimap<int64_t, Callback> awaited;
    std::vector<std::function<void(const DeltaState&)>> looks;
  };
  struct CheckpointWork;

  void AwaitDurable(const std::string& root);
  void Publish(const std::string& root);
  void OnPublished(const std::string& root, const Status& outcome, CheckpointWork work);
  void WriteCheckpoints(const std::string& root, CheckpointWork work);
  void OnPublishFailed(const std::string& root, const Status& error);
  void OnCheckpointFailed(const std::string& root, const Status& error);
  void Retry(const std::string& root, const Status& error, int failures, void (*ready)(Table&));
  void Notify(const std::string& root);

  Term& term_;
  OnCheckpoint on_checkpoint_;
  Scope scope_;
  std::map<std::string, Table, std::less<>> tables_;  // By root.
};

}  // namespace tamp::controller
