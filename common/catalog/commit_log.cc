#include "common/catalog/commit_log.h"

#include <algorithm>

#include "common/catalog/layout.h"

namespace tamp {
namespace {

constexpr int64_t kMinCommitsPerCheckpoint = 100;
constexpr int64_t kMaxCommitsPerCheckpoint = 5000;
constexpr size_t kTrimsPerTransaction = 500;

template <typename Record>
Result<Record> GetRecord(Metastore& store, const std::string& path) {
  TAMP_ASSIGN(const std::optional<Node> node, store.Get(path, nullptr));
  if (!node) return Corrupt("the metastore has lost {}", path);
  return Decode<Record>(node->data).In(path);
}

}  // namespace

Result<CommitLog> CommitLog::Load(const Stores& stores, const std::string& root, StringMap& large_records) {
  CommitLog log(root);
  TAMP_ASSIGN(const auto head, GetRecord<TableHead>(*stores.meta, layout::Head(root)));
  TAMP_ASSIGN(log.checkpoint_, GetRecord<CheckpointRecord>(*stores.meta, layout::CheckpointPointer(root)));
  if (log.checkpoint_.version >= 0) {
    TAMP_ASSIGN(const std::string text, ReadReferenced(*stores.deep, log.checkpoint_.state));
    TAMP_ASSIGN(log.state_, Decode<TableState>(text).In(stores.deep->Uri(log.checkpoint_.state.file)));
  }

  TAMP_ASSIGN(const std::vector<std::string> entries, stores.meta->List(layout::Log(root), nullptr));
  log.oldest_entry_ = head.version + 1;
  TAMP_TRY(VisitChildren(*stores.meta, layout::Log(root), entries, [&](const auto& name, const auto& data) -> Status {
    const int64_t version = ParseInteger(name).value_or(-1);
    const std::string path = layout::Child(layout::Log(root), name);
    if (version < 0) return Corrupt("{} is not a commit", path);
    if (const auto reference = AsReference(data)) large_records[path] = reference->file;
    log.oldest_entry_ = std::min(log.oldest_entry_, version);
    // A standby reads while the log grows.
    if (version != log.state_.version + 1 || version > head.version) return {};
    TAMP_ASSIGN(const auto commit, ReadRecord<Commit>(*stores.deep, path, data));
    const Status applied = Apply(log.state_, commit);
    return applied.ok() ? applied : Corrupt("{} does not follow the commits before it: {}", path, applied.message());
  }));
  if (log.state_.version != head.version) {
    return Corrupt("the log of {} ends at version {}, but its head is {}", root, log.state_.version, head.version);
  }
  return log;
}

Result<Transaction> CommitLog::Append(const Commit& commit) {
  TAMP_TRY(Apply(state_, commit));
  const std::string& root = state_.root;
  std::string head = Encode(TableHead{state_.version, commit.id});
  Transaction ops;
  if (state_.version == 0) {
    ops.push_back(Op::Create(layout::Head(root), std::move(head)));
    ops.push_back(Op::Create(layout::CheckpointPointer(root), Encode(checkpoint_)));
    ops.push_back(Op::Create(layout::Log(root)));
  } else {
    // Each commit sets the head once, so the node's version is the table's.
    ops.push_back(Op::Set(layout::Head(root), std::move(head), static_cast<int32_t>(state_.version - 1)));
  }
  ops.push_back(Op::Create(layout::LogEntry(root, state_.version), Encode(commit)));
  return ops;
}

bool CommitLog::NeedsCheckpoint() const {
  // A checkpoint costs in proportion to the table, so larger tables take them less often.
  const auto size = static_cast<int64_t>(state_.segments.size() + state_.retired.size() + state_.receipts.size());
  return state_.version - checkpoint_.version >=
         std::clamp(size / 10, kMinCommitsPerCheckpoint, kMaxCommitsPerCheckpoint);
}

Result<CheckpointRecord> CommitLog::WriteCheckpoint(DeepStore& store, const TableState& state,
                                                    std::string_view unique_id) {
  const std::string file = layout::Child(state.root, layout::CheckpointFile(state.version, unique_id));
  TAMP_ASSIGN(FileReference reference, WriteReferenced(store, file, Encode(state)));
  return CheckpointRecord{state.version, std::move(reference)};
}

std::vector<Transaction> CommitLog::AdoptCheckpoint(const CheckpointRecord& checkpoint) {
  checkpoint_ = checkpoint;
  std::vector<Transaction> steps(1);
  steps.back().push_back(Op::Set(layout::CheckpointPointer(state_.root), Encode(checkpoint)));
  for (; oldest_entry_ <= checkpoint.version; ++oldest_entry_) {
    if (steps.back().size() == kTrimsPerTransaction) steps.emplace_back();
    steps.back().push_back(Op::Delete(layout::LogEntry(state_.root, oldest_entry_)));
  }
  return steps;
}

Transaction CommitLog::Erase() const {
  TAMP_CHECK(oldest_entry_ > state_.version);
  const std::string& root = state_.root;
  return {Op::Delete(layout::Log(root)), Op::Delete(layout::CheckpointPointer(root)), Op::Delete(layout::Head(root))};
}

}  // namespace tamp
