#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/columnar/row_places.h"
#include "common/keys/index_store.h"
#include "common/keys/stored_rows.h"

namespace tamp::keys {

struct Resolution {
  KeyChanges keys;             // For each partition that had a row.
  int64_t dropped_losers = 0;  // Duplicates, rows out of order under `dropOutOfOrderRecord`, and idle erasures.
  int64_t dropped_errors = 0;  // Under `continueOnError`.
  std::string first_error;
};

// What a stream or an undelete adds to a batch.
struct RowNotes {
  std::vector<bool> erases;  // Empty, or for each row: whether it is a delete that beats whatever row its key has.
  // If set, it is told of each bad row, which is left out whatever `continueOnError` says.
  std::function<void(int64_t row, const Status& problem)> refuse;
  std::vector<bool> restored_deletes;  // For each row of an undelete: whether it stood as a delete.
  size_t origin = 0;
};

// Applies one load's rows to an upsert or dedup table, in chunks that take under half of the attempt's memory.
// Each partition's stored rows get the ids from the order's next one on, so they have to be committed in the order in
// which `store` gets them.
//
// If the order is an undelete, each row counts as written before all that came ahead of it. No delete then expires, as
// it may have to keep out the older rows of the undelete's next load.
class Resolver {
 public:
  using Store = std::function<Status(const ResolvedRows&)>;

  // `source` says in messages where the rows come from.
  static Result<std::unique_ptr<Resolver>> Open(HeldIndex index, const WorkOrder& order,
                                                const ExecutionContext& context, std::string source, Store store);
  virtual ~Resolver() = default;

  // The batch is conformed, and has no null in a key. The error of a bad row may come from a later call.
  virtual Status Add(const BatchPtr& batch, std::span<const int32_t> partitions, RowPlaces places, RowNotes notes) = 0;
  Status Add(const BatchPtr& batch, std::span<const int32_t> partitions, RowPlaces places) {
    return Add(batch, partitions, std::move(places), {});
  }

  // Stores the remaining rows, expires deletes, and stages the index's changes.
  virtual Result<Resolution> Finish() = 0;
};

}  // namespace tamp::keys
