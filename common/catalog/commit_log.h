#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "common/catalog/record_store.h"
#include "common/model/publication.h"

namespace tamp {

using Transaction = std::vector<Op>;

// Where publishing takes up a table: at its checkpoint, with the commits since, some of which may be published.
struct Backlog {
  Publication base;
  bool log_begun = true;  // False where the checkpoint is older than Delta logs.
  std::deque<Commit> commits;
};

// One table's history: a checkpoint in the deep store, and the commits after it in the metastore. A checkpoint is only
// ever of a published version, so no commit is trimmed before it is published.
// The methods change the state in memory, and return the writes that make the same change in the metastore.
// Those have to be applied in the order that they were returned.
class CommitLog {
 public:
  // A log with no commit yet.
  explicit CommitLog(std::string root);
  // A log that starts at a checkpoint of `publication`, and the transaction that stores it.
  static std::pair<CommitLog, Transaction> StartAt(Publication publication, const CheckpointRecord& checkpoint);

  // Replays a stored log, blocking. The files of records kept by reference are added to `large_records`, by node.
  static Result<CommitLog> Load(const Stores& stores, const std::string& root, StringMap& large_records);

  const TableState& state() const { return state_; }
  const CheckpointRecord& checkpoint() const { return checkpoint_; }
  // As of when the log was made or loaded. Call it once.
  Backlog TakeBacklog() { return std::move(backlog_); }

  // The transaction fails unless the stored head is the version before this commit.
  Result<Transaction> Append(const Commit& commit);

  // Points at the checkpoint, and then trims the commits that it covers.
  std::vector<Transaction> AdoptCheckpoint(const CheckpointRecord& checkpoint);

  // Removes what is left of a log whose checkpoint is at its head.
  Transaction Erase() const;

 private:
  Status LoadCheckpoint(const Stores& stores);
  Status FindUntrimmed(Metastore& store, StringMap& large_records);
  Status Replay(const Stores& stores, int64_t head, StringMap& large_records);
  Transaction CreateNodes(const std::string& commit_id) const;

  TableState state_;
  Backlog backlog_;
  CheckpointRecord checkpoint_;
  int64_t created_at_ = 0;
  int64_t oldest_entry_ = 0;
};

}  // namespace tamp
