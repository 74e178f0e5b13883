#include "tests/simulation/auditor.h"

#include <algorithm>

#include "common/catalog/layout.h"

namespace tamp::test {

Auditor::Auditor(const Ledger& ledger, std::shared_ptr<DeepStore> store, std::vector<TableState> tables)
    : ledger_(ledger), store_(std::move(store)) {
  for (TableState& table : tables) tables_[table.root] = std::move(table);
}

void Auditor::Check() const { Require(!violation_, "{}", violation_.value_or("")); }

void Auditor::OnTransaction(Sender sender, const Ops& ops, bool landed) {
  if (violation_) return;
  try {
    AuditFence(sender, ops, landed);
    if (!landed) return;
    for (const Op& op : ops) AuditWrite(sender, op);
  } catch (const std::exception& error) {
    violation_ = error.what();
  }
}

void Auditor::AuditFence(Sender sender, const Ops& ops, bool landed) {
  if (ops.front().path != layout::kEpoch || ops.front().kind != Op::Kind::kSet) {
    Require(!Touches(ops, layout::kTables) || ops.front().path == layout::kCluster ||
                std::ranges::count(ops, layout::kTables, &Op::path) > 0,
            "a table is written with no fence");
    return;
  }
  const auto fence = Must(Decode<EpochRecord>(ops.front().data));
  const bool is_batch = ops.size() > 1;
  Require(!is_batch || sender == Sender::kNetwork || !landed_batches_.contains(fence.last_write),
          "a transaction that had landed was sent again, with no read-back");
  if (!landed) return;
  Require(fence.epoch >= epoch_, "a deposed leader wrote: epoch {} after epoch {}", fence.epoch, epoch_);
  epoch_ = fence.epoch;
  if (is_batch) landed_batches_.insert(fence.last_write);
}

void Auditor::AuditWrite(Sender sender, const Op& op) {
  fingerprint_ = Checksum(fmt::format("{} {}", fingerprint_, op.path));
  Require(op.data.size() <= kMaxInlineRecordBytes, "{} holds {} bytes", op.path, op.data.size());
  Require(sender != Sender::kMinion || !op.path.starts_with(layout::kTables), "a minion wrote {}", op.path);
  if (op.path.starts_with(layout::kAssignments) && std::ranges::count(op.path, '/') == 3) {
    const std::string attempt = op.path.substr(op.path.rfind('/') + 1);
    if (op.kind == Op::Kind::kCreate) assigned_attempts_.insert(attempt);
    if (op.kind == Op::Kind::kDelete) assigned_attempts_.erase(attempt);
  }
  for (auto& [root, table] : tables_) {
    if (op.kind != Op::Kind::kCreate || !op.path.starts_with(layout::Log(root) + "/")) continue;
    Require(op.path == layout::LogEntry(root, table.version + 1), "{} follows version {}", op.path, table.version);
    AuditCommit(table, Must(ReadRecord<Commit>(*store_, op.path, op.data)));
  }
}

void Auditor::AuditCommit(TableState& table, const Commit& commit) {
  for (const Segment& segment : commit.added) {
    const auto wrote_it = [&](const std::string& attempt) { return segment.file.find(attempt) != std::string::npos; };
    Require(std::ranges::any_of(assigned_attempts_, wrote_it), "{} is from an attempt that had ended", segment.file);
    Require(committed_files_.insert(layout::Child(table.root, segment.file)).second, "{} is committed twice",
            segment.file);
  }
  Must(Apply(table, commit));
  CheckRows(table);
}

void Auditor::CheckRows(const TableState& table) {
  if (table.name() != kOrders) {
    Rows stored;
    for (const auto& [name, segment] : table.segments) {
      const auto [rows, unread] = clicks_by_file_.try_emplace(segment.file);
      if (unread) rows->second = ReadClicks(*store_, table, segment);
      std::ranges::copy(rows->second, std::back_inserter(stored));
    }
    return ledger_.CheckClicks(stored);
  }
  Orders visible;
  for (const auto& [name, segment] : table.segments) {
    const auto [rows, unread] = orders_by_file_.try_emplace(segment.file);
    if (unread) rows->second = ReadOrders(*store_, table, segment);
    const RowIds hidden = HiddenPositions(segment, table.keys);
    int64_t position = 0;
    std::ranges::copy_if(rows->second, std::back_inserter(visible),
                         [&](const Order&) { return !hidden.Contains(position++); });
  }
  std::ranges::sort(visible);
  const StreamPositions& topics = table.streams.positions;
  ledger_.CheckOrders(visible, topics.empty() ? StreamPositions::mapped_type() : topics.begin()->second);
  const int64_t count = CurrentSet(table).KeyCount(*table.definition);
  Require(count == std::ssize(visible), "version {} counts {} keys, and shows {}", table.version, count,
          visible.size());
}

void Auditor::OnDeletion(std::string_view path) {
  if (violation_ || committed_files_.erase(std::string(path)) == 0) return;
  for (const auto& [root, table] : tables_) {
    for (const auto& [name, file] : table.condemned) {
      if (path == layout::Child(root, file)) return;
    }
  }
  violation_ = fmt::format("{} was deleted, and no commit had condemned it", path);
}

}  // namespace tamp::test
