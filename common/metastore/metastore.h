#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/event_loop.h"
#include "common/base/status.h"

namespace tamp {

struct Node {
  std::string data;
  int32_t version = 0;  // 0 when created; each Set adds 1.
};

// One step of a transaction. Paths read like /tables/events; a node needs its parent, and only a leaf can be deleted.
struct Op {
  enum class Kind : uint8_t { kCreate, kCreateEphemeral, kSet, kDelete, kCheck };
  static constexpr int32_t kAnyVersion = -1;

  Kind kind = Kind::kCheck;
  std::string path;
  std::string data;
  int32_t version = kAnyVersion;

  static Op Create(std::string path, std::string data = {});
  // The node goes when the session ends.
  static Op CreateEphemeral(std::string path, std::string data);
  static Op Set(std::string path, std::string data, int32_t version = kAnyVersion);
  static Op Delete(std::string path);
  static Op Check(std::string path, int32_t version = kAnyVersion);

  // An upper bound of its size on the wire.
  size_t bytes() const { return path.size() + data.size() + kOverheadBytes; }
  static constexpr size_t kOverheadBytes = 64;
};

// ZooKeeper drops the connection on a request past 1 MB, which would look like an outage for ever.
inline constexpr size_t kMaxTransactionBytes = 1'000'000;
Status CheckTransactionSize(const std::vector<Op>& ops);

// Called once, on any thread, after the thing that was read changes; sometimes without cause. It must not block.
// Passing the same watch again before it has fired adds nothing.
using Watch = std::shared_ptr<const Callback>;

// One session with the store that holds the cluster together. It ends when this is destroyed, or when it expires.
// Calls block, and are safe from any thread. Once the session has expired they all give Unavailable.
class Metastore {
 public:
  virtual ~Metastore() = default;

  // The watch also fires when an absent node is created.
  virtual Result<std::optional<Node>> Get(const std::string& path, const Watch& watch) = 0;
  // Many reads in about the time of one. They are not a snapshot.
  virtual Result<std::vector<std::optional<Node>>> GetMany(const std::vector<std::string>& paths) = 0;
  // The children's names, sorted; none for an absent node.
  virtual Result<std::vector<std::string>> List(const std::string& path, const Watch& watch) = 0;

  // All or nothing. Conflict means that a condition failed. After Unavailable the transaction may have been applied,
  // or may still be: only a later write that it would conflict with settles the matter.
  virtual Status Multi(const std::vector<Op>& ops) = 0;

  // Whether the store has been out of reach for so long that the session is best abandoned. Only the store can say
  // that a session has expired, and one that has lost its data never does. This does not block.
  virtual bool LongUnreachable() { return false; }
};

// Opens a session, blocking. `on_expired` is called at most once, on any thread, if the store ends it.
using Connector = std::function<Result<std::shared_ptr<Metastore>>(Callback on_expired)>;

}  // namespace tamp
