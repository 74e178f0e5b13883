#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/catalog/record_store.h"
#include "common/model/table_state.h"

namespace tamp {

using Transaction = std::vector<Op>;

// One table's history: a checkpoint in the deep store, and the commits after it in the metastore.
// The methods change the state in memory, and return the writes that make the same change in the metastore.
// Those have to be applied in the order that they were returned.
class CommitLog {
 public:
  // A log with no commit yet.
  explicit CommitLog(std::string root) { state_.root = std::move(root); }

  // Replays a stored log, blocking. The files of records kept by reference are added to `large_records`, by node.
  static Result<CommitLog> Load(const Stores& stores, const std::string& root, StringMap& large_records);

  const TableState& state() const { return state_; }
  const CheckpointRecord& checkpoint() const { return checkpoint_; }

  // The transaction fails unless the stored head is the version before this commit.
  Result<Transaction> Append(const Commit& commit);

  bool NeedsCheckpoint() const;
  // Blocks. The file counts only once it is passed to AdoptCheckpoint.
  static Result<CheckpointRecord> WriteCheckpoint(DeepStore& store, const TableState& state,
                                                  std::string_view unique_id);
  // Points at the checkpoint, and then trims the commits that it covers.
  std::vector<Transaction> AdoptCheckpoint(const CheckpointRecord& checkpoint);

  // Removes what is left of a log whose checkpoint is at its head.
  Transaction Erase() const;

 private:
  TableState state_;
  CheckpointRecord checkpoint_;
  int64_t oldest_entry_ = 0;
};

}  // namespace tamp
