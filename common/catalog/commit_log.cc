#include "common/catalog/commit_log.h"

#include <algorithm>

#include "common/catalog/checkpoint_file.h"
#include "common/catalog/layout.h"

namespace tamp {
namespace {

constexpr int64_t kCommitsPerRead = 1000;
constexpr size_t kTrimsPerTransaction = 500;

template <typename Record>
Result<Record> GetRecord(Metastore& store, const std::string& path) {
  TAMP_ASSIGN(const std::optional<Node> node, store.Get(path, nullptr));
  if (!node) return Corrupt("the metastore has lost {}", path);
  return Decode<Record>(node->data).In(path);
}

// The log is read by number, since it may grow past what one listing holds while publishing is held up.
std::vector<std::string> EntryPaths(const std::string& root, int64_t first, int64_t last) {
  std::vector<std::string> paths;
  for (int64_t version = first; version <= last; ++version) paths.push_back(layout::LogEntry(root, version));
  return paths;
}

}  // namespace

CommitLog::CommitLog(std::string root) { backlog_.base.table.root = state_.root = std::move(root); }

std::pair<CommitLog, Transaction> CommitLog::StartAt(Publication publication, const CheckpointRecord& checkpoint) {
  CommitLog log(publication.table.root);
  log.state_ = publication.table;
  log.backlog_.base = std::move(publication);
  log.checkpoint_ = checkpoint;
  log.created_at_ = checkpoint.version;
  log.oldest_entry_ = checkpoint.version + 1;
  Transaction ops = log.CreateNodes("");
  return {std::move(log), std::move(ops)};
}

Result<CommitLog> CommitLog::Load(const Stores& stores, const std::string& root, StringMap& large_records) {
  CommitLog log(root);
  TAMP_TRY(log.LoadCheckpoint(stores));
  // After the checkpoint, since a standby reads while the log grows.
  TAMP_ASSIGN(const auto head, GetRecord<TableHead>(*stores.meta, layout::Head(root)));
  log.created_at_ = head.created_at;
  TAMP_TRY(log.FindUntrimmed(*stores.meta, large_records));
  TAMP_TRY(log.Replay(stores, head.version, large_records));
  if (log.state_.version != head.version) {
    return Corrupt("the log of {} ends at version {}, but its head is {}", root, log.state_.version, head.version);
  }
  return log;
}

Status CommitLog::LoadCheckpoint(const Stores& stores) {
  TAMP_ASSIGN(checkpoint_, GetRecord<CheckpointRecord>(*stores.meta, layout::CheckpointPointer(state_.root)));
  if (checkpoint_.version < 0) return {};
  const FileReference& reference = checkpoint_.state;
  TAMP_ASSIGN(CheckpointContents contents, ReadCheckpointFile(*stores.deep, reference.file));
  if (contents.checksum != reference.checksum)
    return Corrupt("{} fails its checksum", stores.deep->Uri(reference.file));
  state_ = contents.publication.table;
  backlog_ = {std::move(contents.publication), contents.has_delta_log};
  return {};
}

// Trimming goes from the oldest commit up, so what it has left ends at the checkpoint.
Status CommitLog::FindUntrimmed(Metastore& store, StringMap& large_records) {
  for (oldest_entry_ = checkpoint_.version + 1; oldest_entry_ > 0; --oldest_entry_) {
    const std::string path = layout::LogEntry(state_.root, oldest_entry_ - 1);
    TAMP_ASSIGN(const std::optional<Node> node, store.Get(path, nullptr));
    if (!node) break;
    if (const auto reference = AsReference(node->data)) large_records[path] = reference->file;
  }
  return {};
}

// It stops at a commit that is missing.
Status CommitLog::Replay(const Stores& stores, int64_t head, StringMap& large_records) {
  while (state_.version < head) {
    const auto paths = EntryPaths(state_.root, state_.version + 1, std::min(head, state_.version + kCommitsPerRead));
    TAMP_ASSIGN(const auto nodes, stores.meta->GetMany(paths));
    for (size_t i = 0; i < paths.size(); ++i) {
      const std::optional<Node>& node = nodes[i];
      if (!node) return {};
      if (const auto reference = AsReference(node->data)) large_records[paths[i]] = reference->file;
      TAMP_ASSIGN(Commit commit, ReadRecord<Commit>(*stores.deep, paths[i], node->data));
      if (const Status applied = Apply(state_, commit); !applied.ok()) {
        return Corrupt("{} does not follow the commits before it: {}", paths[i], applied.message());
      }
      backlog_.commits.push_back(std::move(commit));
    }
  }
  return {};
}

Transaction CommitLog::CreateNodes(const std::string& commit_id) const {
  const std::string& root = state_.root;
  return {Op::Create(layout::Head(root), Encode(TableHead{state_.version, commit_id, created_at_})),
          Op::Create(layout::CheckpointPointer(root), Encode(checkpoint_)), Op::Create(layout::Log(root))};
}

Result<Transaction> CommitLog::Append(const Commit& commit) {
  TAMP_TRY(Apply(state_, commit));
  Transaction ops;
  if (state_.version == 0) {
    ops = CreateNodes(commit.id);
  } else {
    // Each commit sets the head once, so the node's version follows the table's.
    ops.push_back(Op::Set(layout::Head(state_.root), Encode(TableHead{state_.version, commit.id, created_at_}),
                          static_cast<int32_t>(state_.version - 1 - created_at_)));
  }
  ops.push_back(Op::Create(layout::LogEntry(state_.root, state_.version), Encode(commit)));
  return ops;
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
