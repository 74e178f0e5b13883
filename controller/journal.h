#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "common/base/event_loop.h"
#include "common/base/ids.h"
#include "common/catalog/commit_log.h"

namespace tamp::controller {

// The right to write: an epoch, and the version of the epoch node that this leader wrote last.
struct Fence {
  int64_t epoch = 0;
  int32_t version = 0;
};

// The leader's only way to write to the metastore.
//
// The leader changes its memory first and submits the matching transaction here. Transactions land whole and in
// order, many to a round trip, each round trip conditional on the fence. Nothing may leave the process (a reply, a
// file deletion) on the strength of memory alone: it waits in WhenDurable. If a write is refused, memory is ahead of
// the store for good, so the leader has to be thrown away.
class Journal {
 public:
  // `on_broken` is called once. No later transaction lands, and no waiting callback runs.
  Journal(EventLoop& loop, Stores stores, IdSource ids, Fence fence, StringMap large_records,
          std::function<void(const Status&)> on_broken);

  // A record that is too large for a node could not be written. It is tried again.
  std::function<void(const Status&)> on_deep_store_error = [](const Status&) {};

  void Submit(Transaction transaction);
  // What `submit` submits lands as one transaction, unless it is too large for one.
  void Together(const Callback& submit);
  // Runs `callback` once all that was submitted before it is durable, and this is known still to be the leader.
  void WhenDurable(Callback callback);
  // For a node that someone else wrote by reference: `file` is deleted after the node is.
  void AdoptLargeRecord(const std::string& node, const std::string& file) { large_records_[node] = file; }

  int64_t epoch() const { return fence_.epoch; }

 private:
  struct Entry {
    Transaction ops;
    Callback then;
  };
  struct Batch {
    std::string id;
    std::shared_ptr<Transaction> ops;  // The first is the fence.
    std::vector<Callback> callbacks;
  };

  bool LeaseHolds() const;
  void Enqueue(Entry entry);
  void StartBatch();
  void Send();
  void SettleUnknownOutcome();
  void FinishBatch();
  void DeleteReplacedRecords(const Transaction& ops);
  void Retry(const Status& error, Callback step);
  Op FenceOp(std::string write_id) const;

  Scope scope_;
  Stores stores_;
  IdSource ids_;
  Fence fence_;
  StringMap large_records_;
  std::function<void(const Status&)> on_broken_;
  std::deque<Entry> queue_;
  Batch batch_;
  Instant sent_at_;
  std::optional<Instant> led_at_;  // When the latest batch that landed was sent.
  bool busy_ = false;
  bool stalled_ = false;
};

}  // namespace tamp::controller
