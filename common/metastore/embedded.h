#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "common/metastore/metastore.h"

namespace tamp {

// Where an embedded metastore keeps its persistent nodes.
class NodeStorage {
 public:
  using Changes = std::map<std::string, std::optional<Node>>;  // By path; an absent node is deleted.

  virtual ~NodeStorage() = default;
  virtual Result<std::map<std::string, Node>> Load() = 0;
  // Atomic and durable.
  virtual Status Write(const Changes& changes) = 0;
};

// RocksDB in this folder. Only one process can hold it.
Result<std::unique_ptr<NodeStorage>> OpenRocksStorage(const std::string& folder);

// A metastore inside this process, with ZooKeeper's rules.
class EmbeddedMetastore : public std::enable_shared_from_this<EmbeddedMetastore> {
 public:
  // With null storage it lives in memory alone.
  static Result<std::shared_ptr<EmbeddedMetastore>> Open(std::unique_ptr<NodeStorage> storage);

  std::shared_ptr<Metastore> Connect(Callback on_expired);
  // Ends a session as a time-out would.
  void Expire(const Metastore& session);

 private:
  class Session;
  struct Entry {
    Node node;
    const Metastore* owner = nullptr;  // Of an ephemeral node.
  };
  using Undo = std::map<std::string, std::optional<Entry>>;

  Status Transact(const std::vector<Op>& ops, const Metastore* session);
  Status ApplyOp(const Op& op, const Metastore* session, Undo& undo);
  Status Persist(const Undo& undo);
  std::vector<std::string> Children(const std::string& path, size_t limit) const;
  Callback EndSession(const Metastore* session);

  std::mutex mutex_;
  std::unique_ptr<NodeStorage> storage_;
  std::map<std::string, Entry> nodes_;
  std::vector<Session*> sessions_;
};

}  // namespace tamp
