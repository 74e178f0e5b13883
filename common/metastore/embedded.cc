#include "common/metastore/embedded.h"

#include <algorithm>
#include <limits>

#include "common/metastore/watch_table.h"

namespace tamp {
namespace {

std::string Parent(const std::string& path) { return path.substr(0, path.rfind('/')); }

}  // namespace

class EmbeddedMetastore::Session final : public Metastore {
 public:
  Session(std::shared_ptr<EmbeddedMetastore> store, Callback on_expired)
      : on_expired(std::move(on_expired)), store_(std::move(store)) {}
  ~Session() override { store_->EndSession(this); }

  Result<std::optional<Node>> Get(const std::string& path, const Watch& watch) override {
    const std::lock_guard lock(store_->mutex_);
    TAMP_TRY(CheckLive());
    watches.Add(path, watch);
    const auto found = store_->nodes_.find(path);
    return found == store_->nodes_.end() ? std::nullopt : std::optional(found->second.node);
  }

  Result<std::vector<std::optional<Node>>> GetMany(const std::vector<std::string>& paths) override {
    std::vector<std::optional<Node>> nodes;
    for (const std::string& path : paths) {
      TAMP_ASSIGN(nodes.emplace_back(), Get(path, nullptr));
    }
    return nodes;
  }

  Result<std::vector<std::string>> List(const std::string& path, const Watch& watch) override {
    const std::lock_guard lock(store_->mutex_);
    TAMP_TRY(CheckLive());
    watches.Add(path, watch);
    return store_->Children(path, std::numeric_limits<size_t>::max());
  }

  Status Multi(const std::vector<Op>& ops) override {
    TAMP_TRY(CheckTransactionSize(ops));
    const std::lock_guard lock(store_->mutex_);
    TAMP_TRY(CheckLive());
    return store_->Transact(ops, this);
  }

  WatchTable watches;
  Callback on_expired;

 private:
  Status CheckLive() const {
    if (std::ranges::count(store_->sessions_, this) == 0) return Unavailable("the metastore session has expired");
    return {};
  }

  std::shared_ptr<EmbeddedMetastore> store_;
};

Result<std::shared_ptr<EmbeddedMetastore>> EmbeddedMetastore::Open(std::unique_ptr<NodeStorage> storage) {
  auto store = std::make_shared<EmbeddedMetastore>();
  if (storage) {
    TAMP_ASSIGN(auto nodes, storage->Load());
    for (auto& [path, node] : nodes) store->nodes_[path].node = std::move(node);
  }
  store->storage_ = std::move(storage);
  return store;
}

std::shared_ptr<Metastore> EmbeddedMetastore::Connect(Callback on_expired) {
  auto session = std::make_shared<Session>(shared_from_this(), std::move(on_expired));
  const std::lock_guard lock(mutex_);
  sessions_.push_back(session.get());
  return session;
}

void EmbeddedMetastore::Expire(const Metastore& session) {
  if (const Callback on_expired = EndSession(&session)) on_expired();
}

Callback EmbeddedMetastore::EndSession(const Metastore* session) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(sessions_, [&](const Session* open) { return open == session; });
  if (found == sessions_.end()) return {};
  Callback on_expired = std::move((*found)->on_expired);
  sessions_.erase(found);

  std::vector<Op> removals;
  for (const auto& [path, entry] : nodes_) {
    if (entry.owner == session) removals.push_back(Op::Delete(path));
  }
  TAMP_CHECK(Transact(removals, session).ok());
  return on_expired;
}

Status EmbeddedMetastore::Transact(const std::vector<Op>& ops, const Metastore* session) {
  Undo undo;
  Status status;
  for (size_t i = 0; i < ops.size() && status.ok(); ++i) status = ApplyOp(ops[i], session, undo);
  if (status.ok()) status = Persist(undo);
  if (!status.ok()) {
    for (auto& [path, before] : undo) {
      nodes_.erase(path);
      if (before) nodes_[path] = std::move(*before);
    }
    return status;
  }
  for (const Op& op : ops) {
    if (op.kind == Op::Kind::kCheck) continue;
    for (Session* open : sessions_) {
      open->watches.Fire(op.path);
      if (op.kind != Op::Kind::kSet) open->watches.Fire(Parent(op.path));
    }
  }
  return {};
}

Status EmbeddedMetastore::ApplyOp(const Op& op, const Metastore* session, Undo& undo) {
  const auto found = nodes_.find(op.path);
  if (op.kind == Op::Kind::kCreate || op.kind == Op::Kind::kCreateEphemeral) {
    if (found != nodes_.end()) return Conflict("{}: node exists", op.path);
    if (const std::string parent = Parent(op.path); !parent.empty()) {
      const auto above = nodes_.find(parent);
      if (above == nodes_.end() || above->second.owner != nullptr) return Conflict("{}: no lasting parent", op.path);
    }
    undo.try_emplace(op.path);
    nodes_[op.path] = {{op.data, 0}, op.kind == Op::Kind::kCreateEphemeral ? session : nullptr};
    return {};
  }

  if (found == nodes_.end()) return Conflict("{}: no node", op.path);
  Node& node = found->second.node;
  if (op.version != Op::kAnyVersion && op.version != node.version) return Conflict("{}: bad version", op.path);
  if (op.kind == Op::Kind::kCheck) return {};
  if (op.kind == Op::Kind::kDelete && !Children(op.path, 1).empty()) return Conflict("{}: not empty", op.path);
  undo.try_emplace(op.path, found->second);
  if (op.kind == Op::Kind::kDelete) {
    nodes_.erase(found);
  } else {
    node = {op.data, static_cast<int32_t>(int64_t{node.version} + 1)};
  }
  return {};
}

Status EmbeddedMetastore::Persist(const Undo& undo) {
  NodeStorage::Changes changes;
  for (const auto& [path, before] : undo) {
    const auto after = nodes_.find(path);
    if (after != nodes_.end() && after->second.owner == nullptr) {
      changes[path] = after->second.node;
    } else if (before && before->owner == nullptr) {
      changes[path] = std::nullopt;
    }
  }
  return storage_ && !changes.empty() ? storage_->Write(changes) : Status();
}

std::vector<std::string> EmbeddedMetastore::Children(const std::string& path, size_t limit) const {
  const std::string prefix = path + "/";
  std::vector<std::string> names;
  auto next = nodes_.lower_bound(prefix);
  while (next != nodes_.end() && next->first.starts_with(prefix) && names.size() < limit) {
    const size_t slash = next->first.find('/', prefix.size());
    if (slash == std::string::npos) {
      names.push_back(next->first.substr(prefix.size()));
      ++next;
    } else {
      // '0' follows '/', so this steps over all of that child's descendants.
      next = nodes_.lower_bound(next->first.substr(0, slash) + "0");
    }
  }
  return names;
}

}  // namespace tamp
