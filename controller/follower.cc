#include "controller/follower.h"

#include "common/catalog/commit_log.h"
#include "common/catalog/layout.h"

namespace tamp::controller {
namespace {

// A read that races with a checkpoint looks like damage, but not this many times over.
constexpr int kMaxFailures = 10;
constexpr int64_t kMaxCommitsBehind = 5000;

}  // namespace

Follower::Follower(EventLoop& loop, Stores stores)
    : stores_(std::move(stores)),
      watcher_(
          loop, [this] { return PrepareRead(); }, [this](View view) { OnView(std::move(view)); },
          [this](const Status& error) { OnError(error); }) {}

std::vector<const TableState*> Follower::Named() const {
  std::vector<const TableState*> named;
  for (const auto& [root, table] : tables_) {
    if (!table.dropped) named.push_back(&table);
  }
  return named;
}

Watcher<Follower::View>::Read Follower::PrepareRead() const {
  Versions known;
  for (const auto& [root, table] : tables_) known[root] = table.version;
  return [stores = stores_, known](const Watch& watch) { return Read(stores, known, watch); };
}

Result<Follower::View> Follower::Read(const Stores& stores, const Versions& known, const Watch& watch) {
  // Every transaction of a leader writes the epoch node, so one watch covers all tables.
  TAMP_TRY(stores.meta->Get(layout::kEpoch, watch));
  TAMP_ASSIGN(const auto roots, stores.meta->List(layout::kTables, nullptr));
  View view;
  TAMP_TRY(VisitChildren(*stores.meta, layout::kTables, roots, [&](const auto& root, const auto& data) -> Status {
    TAMP_ASSIGN(const auto head, Decode<TableHead>(data).In(layout::Head(root)));
    const auto found = known.find(root);
    TAMP_ASSIGN(view[root], ReadNews(stores, root, found == known.end() ? -1 : found->second, head.version));
    return {};
  }));
  return view;
}

Result<Follower::News> Follower::ReadNews(const Stores& stores, const std::string& root, int64_t known, int64_t head) {
  News news;
  if (known == head) return news;
  if (known >= 0 && known < head && head - known <= kMaxCommitsBehind) {
    std::vector<std::string> paths;
    for (int64_t version = known + 1; version <= head; ++version) paths.push_back(layout::LogEntry(root, version));
    TAMP_ASSIGN(const auto nodes, stores.meta->GetMany(paths));
    for (size_t i = 0; i < paths.size(); ++i) {
      const std::optional<Node>& node = nodes[i];
      if (!node) break;
      TAMP_ASSIGN(news.commits.emplace_back(), ReadRecord<Commit>(*stores.deep, paths[i], node->data));
    }
    if (news.commits.size() == paths.size()) return news;
  }
  StringMap large_records;
  TAMP_ASSIGN(const CommitLog log, CommitLog::Load(stores, root, large_records));
  return News{.reloaded = log.state()};
}

void Follower::OnView(View view) {
  failures_ = 0;
  std::erase_if(tables_, [&](const auto& entry) { return !view.contains(entry.first); });
  for (auto& [root, news] : view) {
    if (news.reloaded) tables_[root] = std::move(*news.reloaded);
    for (const Commit& commit : news.commits) {
      const Status applied = Apply(tables_.at(root), commit);
      if (applied.ok()) continue;
      LogWarning("this standby cannot follow {}: {}", root, applied.message());
      tables_.erase(root);
      break;
    }
  }
}

void Follower::OnError(const Status& error) {
  if (++failures_ != kMaxFailures) return;
  LogWarning("this standby cannot follow the tables: {}", error.message());
  // No figure is better than one that has stopped.
  tables_.clear();
}

}  // namespace tamp::controller
