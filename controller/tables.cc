#include "controller/tables.h"

#include "common/base/log.h"

namespace tamp::controller {
namespace {

constexpr Metric kCommits{"tamp_commits_total", "Commits made by this controller."};

}  // namespace

Tables::Tables(Term& term, std::vector<CommitLog> logs)
    : term_(term), publisher_(term, std::bind_front(&Tables::OnCheckpoint, this)) {
  for (CommitLog& log : logs) Insert(std::move(log));
}

void Tables::Insert(CommitLog log) {
  const std::string root = log.state().root;
  if (log.state().definition && !log.state().dropped) roots_by_name_[log.state().name()] = root;
  publisher_.Track(log.state(), log.TakeBacklog());
  logs_.emplace(root, std::move(log));
}

const TableState* Tables::Find(std::string_view name) const {
  const auto found = roots_by_name_.find(name);
  return found == roots_by_name_.end() ? nullptr : FindByRoot(found->second);
}

Result<std::vector<const TableState*>> Tables::Resolve(std::string_view name, std::optional<TableType> type) const {
  const TableName parts = SplitTableName(name);
  std::vector<const TableState*> found;
  for (const TableType each : {TableType::kOffline, TableType::kRealtime}) {
    if (parts.type.value_or(each) != each || type.value_or(each) != each) continue;
    if (const TableState* table = Find(NameWithType(parts.raw, each))) found.push_back(table);
  }
  if (found.empty()) return NotFound("table {} does not exist", Quoted(name));
  return found;
}

Result<const TableState*> Tables::ResolveOne(std::string_view name, std::optional<TableType> type) const {
  TAMP_ASSIGN(const auto found, Resolve(name, type));
  if (found.size() > 1) return Invalid("table {} has both types: add _OFFLINE or _REALTIME", Quoted(name));
  return found.front();
}

std::vector<const TableState*> Tables::Deleted(std::string_view name, std::optional<TableType> type) const {
  std::vector<const TableState*> deleted;
  for (const auto& [root, log] : logs_) {
    const TableState& table = log.state();
    if (!table.dropped || type.value_or(table.config().type) != table.config().type) continue;
    if (table.name() == name || table.config().raw_name == name) deleted.push_back(&table);
  }
  return deleted;
}

Result<const TableState*> OnlyDeleted(std::string_view name, const std::vector<const TableState*>& deleted) {
  if (deleted.size() == 1) return deleted.front();
  std::vector<std::string> choices;
  for (const TableState* table : deleted) {
    int64_t rows = 0;
    Instant last_loss;
    for (const auto& [key, retired] : table->retired) {
      if (retired.hidden) rows += retired.segment.rows;
      last_loss = std::max(last_loss, retired.removed_at);
    }
    choices.push_back(fmt::format("{} ({} stored row(s), until {})", table->root, rows, FormatIso(last_loss)));
  }
  return Conflict("several deleted tables were named {}, so give the folder of one as the name: {}", Quoted(name),
                  Join(choices, ", "));
}

const TableState* Tables::FindByRoot(std::string_view root) const {
  const auto found = logs_.find(root);
  return found == logs_.end() ? nullptr : &found->second.state();
}

std::vector<const TableState*> Tables::Named() const {
  std::vector<const TableState*> tables;
  tables.reserve(roots_by_name_.size());
  for (const auto& [name, root] : roots_by_name_) tables.push_back(FindByRoot(root));
  return tables;
}

std::vector<std::string> Tables::Roots() const {
  std::vector<std::string> roots;
  roots.reserve(logs_.size());
  for (const auto& [root, log] : logs_) roots.push_back(root);
  return roots;
}

Result<Transaction> Tables::Stage(const std::string& root, Commit commit) {
  const auto found = logs_.find(root);
  if (found == logs_.end()) return Conflict("the table was deleted");
  CommitLog& log = found->second;
  commit.id = term_.ids.Uuid();
  commit.time = term_.Now();
  if (commit.caller.empty()) commit.caller = term_.caller;
  TAMP_ASSIGN(Transaction ops, log.Append(commit));

  const std::string& name = log.state().name();
  if (commit.operation == Operation::kDefine) roots_by_name_[name] = root;
  if (commit.operation == Operation::kDrop) roots_by_name_.erase(name);
  if (commit.operation == Operation::kDefine || commit.operation == Operation::kDrop) term_.on_reconfigured();
  term_.metrics.Count(kCommits, {{"table", name}});
  publisher_.Add(log.state(), commit);
  return ops;
}

Status Tables::Append(const std::string& root, Commit commit) {
  TAMP_ASSIGN(Transaction ops, Stage(root, std::move(commit)));
  term_.journal.Submit(std::move(ops));
  return {};
}

Status Tables::Create(DefinitionPtr definition) {
  const std::string& name = definition->config.name;
  if (Find(name) != nullptr) return Conflict("table {} already exists", Quoted(name));
  const std::string root = fmt::format("{}-{}", FileNamePart(name), term_.ids.ShortId());
  Insert(CommitLog(root));
  return Append(root, {.operation = Operation::kDefine, .author = kRestAuthor, .definition = std::move(definition)});
}

void Tables::Restore(Publication publication, const CheckpointRecord& checkpoint, std::vector<Commit> commits) {
  const std::string root = publication.table.root;
  auto [log, ops] = CommitLog::StartAt(std::move(publication), checkpoint);
  Insert(std::move(log));
  for (Commit& commit : commits) {
    Result<Transaction> staged = Stage(root, std::move(commit));
    std::ranges::move(*staged, std::back_inserter(ops));
  }
  term_.journal.Submit(std::move(ops));
  term_.on_reconfigured();
}

// Earlier checkpoints stay, for reading earlier versions, until the sweeper takes them.
void Tables::OnCheckpoint(const std::string& root, const CheckpointRecord& checkpoint) {
  for (Transaction& step : logs_.at(root).AdoptCheckpoint(checkpoint)) term_.journal.Submit(std::move(step));
}

void Tables::EraseIfSpent(const std::string& root) {
  CommitLog& log = logs_.at(root);
  const TableState& table = log.state();
  if (!table.dropped || table.hold.held || !table.retired.empty() || !table.condemned.empty()) return;
  // Emptying the log first keeps the last step small, and the table loadable after every step.
  if (log.checkpoint().version < table.version || !publisher_.IsIdle(root)) return publisher_.Checkpoint(root);
  for (Transaction& step : log.AdoptCheckpoint(CheckpointRecord(log.checkpoint())))
    term_.journal.Submit(std::move(step));
  term_.journal.Submit(log.Erase());
  term_.journal.WhenDurable([this, root] {
    term_.loop.Offload([deep = term_.stores.deep, root] { LogIfFailed(deep->DeleteFolder(root)); });
  });
  publisher_.Forget(root);
  logs_.erase(root);
}

}  // namespace tamp::controller
