#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "common/keys/entry_table.h"
#include "common/keys/index_store.h"

namespace tamp::keys {

// An index as one attempt sees it: what is committed, under the attempt's own changes. Those are staged in sorted
// files, and enter the index only when a later order shows that the attempt was committed.
//
// An entry may be stale. It is for the caller to check its row id against the order.
class IndexDraft {
 public:
  IndexDraft(HeldIndex index, const WorkOrder& order, const ExecutionContext& context, const Rules& rules);
  ~IndexDraft();

  // Applies or discards what earlier attempts staged for its partitions. It comes before any other call.
  Status Begin();

  // Brings up partitions that have not been used yet.
  Status AddPartitions(const std::set<int32_t>& partitions);

  // Fills in those entries of a sorted table that the index has. It stops, and gives false, once they pass `max_bytes`.
  Result<bool> LookUp(EntryTable& table, int64_t max_bytes);

  // Follows a look-up of this table.
  Status Stage(EntryTable& table, std::vector<Tombstone> tombstones);

  // The row ids of the tombstones with values below `limit`, but for those of the latest `Stage`, which the caller has
  // to have checked. Later attempts will not be given them again.
  Result<RowIds> TakeTombstones(int32_t partition, double limit);

  // Leaves the changes for the next attempt to find. It takes the next row id of each partition.
  Status Finish(const std::map<int32_t, int64_t>& next_row_ids);

 private:
  Status StartRun();
  Status MoveRunToOverlay();
  Status CopyOverlayToRuns();

  HeldIndex index_;
  const WorkOrder& order_;
  const ExecutionContext& context_;
  const Rules& rules_;
  std::filesystem::path staged_;
  Markers markers_;
  std::set<int32_t> empty_partitions_;  // In the index itself.
  std::unique_ptr<RunWriter> run_;      // The latest chunk's, left open for the markers.
  int finished_runs_ = 0;
  std::unique_ptr<IndexDb> overlay_;  // The earlier chunks', if there are any.
  bool finished_ = false;
};

}  // namespace tamp::keys
