#include "controller/journal.h"

#include <algorithm>

#include "common/base/log.h"
#include "common/catalog/layout.h"

namespace tamp::controller {
namespace {

// Leaves room under the metastore's limit for the root that is added to each path.
constexpr size_t kMaxBatchBytes = size_t{400} << 10;
constexpr size_t kMaxBatchOps = 1000;
constexpr Millis kRetryDelay{200};
// No session expires this soon after a transaction, so until then no other controller can have changed anything.
constexpr Millis kLease{500};

size_t InlineBytes(const Transaction& ops) {
  size_t bytes = 0;
  for (const Op& op : ops) bytes += op.bytes() - (op.data.size() > kMaxInlineRecordBytes ? op.data.size() : 0);
  return bytes;
}

struct Verdict {
  bool landed = false;
  int32_t fence_version = 0;
};

// A write to the epoch node at the version that the batch expected can only succeed if the batch did not land, and
// then makes sure that it never will. If that write is refused, the node says who came first.
Result<Verdict> FenceAndReadBack(Metastore& store, const Op& fencing_write, int64_t epoch,
                                 const std::string& batch_id) {
  const Status fenced = store.Multi({fencing_write});
  if (fenced.ok()) return Verdict{false, static_cast<int32_t>(int64_t{fencing_write.version} + 1)};
  if (fenced.code() != Code::kConflict) return fenced;
  TAMP_ASSIGN(const std::optional<Node> node, store.Get(layout::kEpoch, nullptr));
  if (!node) return Conflict("the epoch node is gone");
  TAMP_ASSIGN(const auto record, Decode<EpochRecord>(node->data));
  if (record.epoch != epoch) return Conflict("epoch {} has begun", record.epoch);
  return Verdict{record.last_write == batch_id, node->version};
}

}  // namespace

Journal::Journal(EventLoop& loop, Stores stores, IdSource ids, Fence fence, StringMap large_records,
                 std::function<void(const Status&)> on_broken)
    : scope_(loop),
      stores_(std::move(stores)),
      ids_(ids),
      fence_(fence),
      large_records_(std::move(large_records)),
      on_broken_(std::move(on_broken)) {}

void Journal::Submit(Transaction transaction) { Enqueue({std::move(transaction), nullptr}); }

void Journal::Together(const Callback& submit) {
  const auto before = std::ssize(queue_);
  submit();
  const auto first = queue_.begin() + before;
  size_t bytes = 0;
  size_t ops = 0;
  for (auto entry = first; entry != queue_.end(); ++entry) {
    bytes += InlineBytes(entry->ops);
    ops += entry->ops.size();
  }
  if (ops == 0 || bytes > kMaxBatchBytes || ops > kMaxBatchOps) return;
  for (auto entry = first + 1; entry != queue_.end(); ++entry) {
    std::ranges::move(std::exchange(entry->ops, {}), std::back_inserter(first->ops));
  }
}

void Journal::WhenDurable(Callback callback) { Enqueue({{}, std::move(callback)}); }

void Journal::Enqueue(Entry entry) {
  queue_.push_back(std::move(entry));
  // Posted, so that all that one event submits shares a round trip.
  if (!std::exchange(busy_, true)) scope_.Post([this] { StartBatch(); });
}

bool Journal::LeaseHolds() const { return led_at_ && std::chrono::abs(scope_.Now() - *led_at_) < kLease; }

Op Journal::FenceOp(std::string write_id) const {
  return Op::Set(layout::kEpoch, Encode(EpochRecord{fence_.epoch, std::move(write_id)}), fence_.version);
}

void Journal::StartBatch() {
  batch_ = {ids_.Uuid(), std::make_shared<Transaction>(1), {}};
  Transaction& ops = *batch_.ops;
  for (size_t bytes = 0; !queue_.empty(); queue_.pop_front()) {
    Entry& entry = queue_.front();
    bytes += InlineBytes(entry.ops);
    const bool full = bytes > kMaxBatchBytes || ops.size() + entry.ops.size() > kMaxBatchOps;
    if (full && ops.size() > 1 && !entry.ops.empty()) break;
    std::ranges::move(entry.ops, std::back_inserter(ops));
    if (entry.then) batch_.callbacks.push_back(std::move(entry.then));
  }
  // With nothing to write, a check of the fence proves the lead.
  ops.size() == 1 && LeaseHolds() ? FinishBatch() : Send();
}

void Journal::Send() {
  const bool writes = batch_.ops->size() > 1;
  batch_.ops->front() = writes ? FenceOp(batch_.id) : Op::Check(layout::kEpoch, fence_.version);
  sent_at_ = scope_.Now();
  scope_.Await(
      [stores = stores_, ops = batch_.ops, ids = ids_.Fork()]() mutable -> Status {
        for (Op& op : *ops) {
          const Status moved = MoveOutIfLarge(*stores.deep, ids, op.data);
          if (!moved.ok()) return IoError("{}", moved.message());
        }
        return stores.meta->Multi(*ops);
      },
      [this, writes](const Status& status) {
        const bool unwritten = status.code() == Code::kIo && std::ranges::any_of(*batch_.ops, [](const Op& op) {
                                 return op.data.size() > kMaxInlineRecordBytes;
                               });
        if (unwritten) on_deep_store_error(status);
        if (unwritten || status.code() == Code::kUnavailable) return Retry(status, [this] { SettleUnknownOutcome(); });
        if (!status.ok()) return on_broken_(status);
        if (writes) fence_.version = static_cast<int32_t>(int64_t{fence_.version} + 1);
        led_at_ = sent_at_;
        FinishBatch();
      });
}

void Journal::SettleUnknownOutcome() {
  scope_.Await([meta = stores_.meta, write = FenceOp("fence"), epoch = fence_.epoch,
                id = batch_.id] { return FenceAndReadBack(*meta, write, epoch, id); },
               [this](const Result<Verdict>& verdict) {
                 const Status& status = verdict.status();
                 if (status.code() == Code::kUnavailable) return Retry(status, [this] { SettleUnknownOutcome(); });
                 if (!status.ok()) return on_broken_(status);
                 fence_.version = verdict->fence_version;
                 verdict->landed ? FinishBatch() : Send();
               });
}

void Journal::Retry(const Status& error, Callback step) {
  if (!std::exchange(stalled_, true)) LogWarning("writes are held up: {}", error.message());
  scope_.Post(std::move(step), kRetryDelay);
}

void Journal::FinishBatch() {
  if (std::exchange(stalled_, false)) LogInfo("writes are going through again");
  const Batch batch = std::exchange(batch_, {});
  DeleteReplacedRecords(*batch.ops);
  for (const Callback& callback : batch.callbacks) callback();
  busy_ = !queue_.empty();
  if (busy_) StartBatch();
}

void Journal::DeleteReplacedRecords(const Transaction& ops) {
  std::vector<std::string> files;
  for (const Op& op : ops) {
    if (op.kind == Op::Kind::kCheck) continue;
    if (auto replaced = large_records_.extract(op.path)) files.push_back(std::move(replaced.mapped()));
    if (const auto reference = AsReference(op.data)) large_records_[op.path] = reference->file;
  }
  if (files.empty()) return;
  scope_.loop().Offload([deep = stores_.deep, files = std::move(files)] {
    for (const std::string& file : files) LogIfFailed(deep->Delete(file));
  });
}

}  // namespace tamp::controller
