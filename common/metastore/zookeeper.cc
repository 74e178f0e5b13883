#include "common/metastore/zookeeper.h"

#define THREADED
#include <zookeeper/zookeeper.h>

#include <algorithm>
#include <condition_variable>
#include <latch>
#include <mutex>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/metastore/watch_table.h"

namespace tamp {
namespace {

constexpr Millis kConnectTimeout = std::chrono::seconds(3);
constexpr Millis kReconnectWait{250};
// Sessions outlive a restart of ZooKeeper, and so does running work if we wait for it.
constexpr int kPatienceInSessionTimeouts = 3;
constexpr int kResolveEveryMs = 1000;
constexpr size_t kReadsInFlight = 256;

struct Address {
  std::string hosts;
  std::string root;
};

bool IsNodePath(std::string_view path) {
  return std::ranges::none_of(Split(path.substr(1), '/'), [](const std::string& part) {
    return part.empty() || part == "." || part == ".." || Printable(part) != part;
  });
}

Result<Address> ParseAddress(std::string_view text) {
  const Status invalid = Invalid("{} is not a ZooKeeper address such as host:2181/tamp", Quoted(text));
  const size_t slash = std::min(text.find('/'), text.size());
  Address address{std::string(text.substr(0, slash)), std::string(text.substr(slash))};
  if (address.root.ends_with('/')) address.root.pop_back();
  if (address.root.empty()) address.root = "/tamp";
  for (const std::string& host : Split(address.hosts, ',')) {
    const size_t colon = host.rfind(':');
    if (colon == std::string::npos || colon == 0) return invalid;
    const int64_t port = ParseInteger(host.substr(colon + 1)).value_or(0);
    if (port < 1 || port > 65535) return invalid;
  }
  if (!IsNodePath(address.root)) return invalid;
  return address;
}

class ZooKeeperSession final : public Metastore {
 public:
  ZooKeeperSession(Address address, Callback on_expired)
      : address_(std::move(address)), on_expired_(std::move(on_expired)) {}

  ~ZooKeeperSession() override {
    if (handle_ != nullptr) zookeeper_close(handle_);
  }

  Status Open(Millis session_timeout, const std::string& login) {
    patience_ = kPatienceInSessionTimeouts * session_timeout;
    handle_ = zookeeper_init2(address_.hosts.c_str(), &OnEvent, static_cast<int>(session_timeout.count()), nullptr,
                              this, 0, [](const char* message) { LogDebug("zookeeper: {}", message); });
    if (handle_ == nullptr) return Unavailable("cannot resolve ZooKeeper's address {}", address_.hosts);
    // By default the client looks up its servers' names again before each read or write of its socket.
    zoo_set_servers_resolution_delay(handle_, kResolveEveryMs);
    std::unique_lock lock(mutex_);
    if (!connected_signal_.wait_for(lock, kConnectTimeout, [this] { return connected_; })) {
      return Unavailable("ZooKeeper at {} does not answer", address_.hosts);
    }
    lock.unlock();
    if (login.empty()) return CreateRoot();
    // The server takes a session's requests in order, and the client sends this again on each new connection.
    TAMP_TRY(Convert(zoo_add_auth(handle_, "digest", login.data(), static_cast<int>(login.size()), nullptr, nullptr),
                     "the login"));
    acl_ = &ZOO_CREATOR_ALL_ACL;
    TAMP_TRY(CreateRoot());
    TAMP_ASSIGN(const bool open, IsOpenToAll(address_.root));
    return open ? Restrict(address_.root) : Status();
  }

  Result<std::optional<Node>> Get(const std::string& path, const Watch& watch) override {
    if (watch) {
      watches_.Add(path, watch);
      const int code = zoo_exists(handle_, Full(path).c_str(), 1, nullptr);
      if (code == ZNONODE) return std::optional<Node>();
      TAMP_TRY(Convert(code, path));
    }
    TAMP_ASSIGN(auto nodes, GetMany({path}));
    return std::move(nodes.front());
  }

  Result<std::vector<std::optional<Node>>> GetMany(const std::vector<std::string>& paths) override {
    std::vector<std::optional<Node>> nodes;
    for (size_t first = 0; first < paths.size(); first += kReadsInFlight) {
      std::vector<PendingRead> reads(std::min(kReadsInFlight, paths.size() - first));
      // Shared, because the completion thread may still be inside count_down() when wait() returns.
      const auto done = std::make_shared<std::latch>(static_cast<std::ptrdiff_t>(reads.size()));
      for (size_t i = 0; i < reads.size(); ++i) {
        reads[i].done = done;
        const int code = zoo_aget(handle_, Full(paths[first + i]).c_str(), 0, &OnData, &reads[i]);
        if (code != ZOK) OnData(code, nullptr, 0, nullptr, &reads[i]);
      }
      done->wait();
      for (size_t i = 0; i < reads.size(); ++i) {
        if (reads[i].code != ZNONODE) TAMP_TRY(Convert(reads[i].code, paths[first + i]));
        nodes.push_back(std::move(reads[i].node));
      }
    }
    return nodes;
  }

  Result<std::vector<std::string>> List(const std::string& path, const Watch& watch) override {
    watches_.Add(path, watch);
    String_vector children{};
    const int code = zoo_get_children(handle_, Full(path).c_str(), watch ? 1 : 0, &children);
    if (code == ZNONODE && watch) {
      // Only `exists` can watch an absent node. If it has appeared meanwhile, the caller has to look again.
      const int exists = zoo_exists(handle_, Full(path).c_str(), 1, nullptr);
      if (exists == ZOK) watches_.Fire(path);
      if (exists != ZNONODE) TAMP_TRY(Convert(exists, path));
    }
    if (code == ZNONODE) return std::vector<std::string>();
    TAMP_TRY(Convert(code, path));
    std::vector<std::string> names(children.data, children.data + children.count);
    deallocate_String_vector(&children);
    std::ranges::sort(names);
    return names;
  }

  Status Multi(const std::vector<Op>& ops) override {
    if (ops.empty()) return {};
    std::vector<Op> rooted = ops;
    for (Op& op : rooted) op.path = Full(op.path);
    TAMP_TRY(CheckTransactionSize(rooted));

    std::vector<zoo_op_t> requests(ops.size());
    for (size_t i = 0; i < ops.size(); ++i) Encode(rooted[i], requests[i]);
    std::vector<zoo_op_result_t> results(ops.size());
    // If the client itself refuses one operation, for its path or for an expired session, it frees a stray pointer for
    // each later one. It learns of an expiry only by connecting anew, so a live connection puts that a round trip away.
    for (const Op& op : rooted) {
      if (!IsNodePath(op.path)) return Convert(ZBADARGUMENTS, Quoted(op.path));
    }
    if (!AwaitConnection()) return Convert(is_unrecoverable(handle_) == ZOK ? ZCONNECTIONLOSS : ZSESSIONEXPIRED, "");
    const int code = zoo_multi(handle_, static_cast<int>(ops.size()), requests.data(), results.data());
    const auto failed = std::ranges::find(results, code, &zoo_op_result_t::err);
    return Convert(code, ops[failed == results.end() ? 0 : failed - results.begin()].path);
  }

  bool LongUnreachable() override {
    const std::lock_guard lock(mutex_);
    return !connected_ && std::chrono::steady_clock::now() - disconnected_at_ > patience_;
  }

 private:
  struct PendingRead {
    std::shared_ptr<std::latch> done;
    int code = ZOK;
    std::optional<Node> node;
  };

  static void OnData(int code, const char* value, int length, const Stat* stat, const void* context) {
    auto* read = static_cast<PendingRead*>(const_cast<void*>(context));
    read->code = code;
    if (code == ZOK) read->node = Node{length > 0 ? std::string(value, length) : std::string(), stat->version};
    const std::shared_ptr<std::latch> done = std::move(read->done);
    done->count_down();
  }

  static void OnEvent(zhandle_t* /*handle*/, int type, int state, const char* path, void* context) {
    auto& session = *static_cast<ZooKeeperSession*>(context);
    if (type != ZOO_SESSION_EVENT) {
      session.watches_.Fire(path + session.address_.root.size());
      return;
    }
    const std::lock_guard lock(session.mutex_);
    if (session.connected_) session.disconnected_at_ = std::chrono::steady_clock::now();
    session.connected_ = state == ZOO_CONNECTED_STATE;
    session.connected_signal_.notify_all();
    if ((state == ZOO_EXPIRED_SESSION_STATE || state == ZOO_AUTH_FAILED_STATE) && session.on_expired_) {
      std::exchange(session.on_expired_, nullptr)();
    }
  }

  bool AwaitConnection() {
    const auto connected = [this] { return zoo_state(handle_) == ZOO_CONNECTED_STATE; };
    std::unique_lock lock(mutex_);
    connected_signal_.wait_for(lock, kReconnectWait, [&] { return connected() || is_unrecoverable(handle_) != ZOK; });
    return connected();
  }

  void Encode(const Op& op, zoo_op_t& request) const {
    const char* path = op.path.c_str();
    const int size = static_cast<int>(op.data.size());
    switch (op.kind) {
      case Op::Kind::kCreate:
      case Op::Kind::kCreateEphemeral:
        return zoo_create_op_init(&request, path, op.data.data(), size, acl_,
                                  op.kind == Op::Kind::kCreate ? ZOO_PERSISTENT : ZOO_EPHEMERAL, nullptr, 0);
      case Op::Kind::kSet:
        return zoo_set_op_init(&request, path, op.data.data(), size, op.version, nullptr);
      case Op::Kind::kDelete:
        return zoo_delete_op_init(&request, path, op.version);
      case Op::Kind::kCheck:
        return zoo_check_op_init(&request, path, op.version);
    }
  }

  Status CreateRoot() {
    std::string path;
    for (const std::string& part : Split(address_.root.substr(1), '/')) {
      path += "/" + part;
      if (zoo_exists(handle_, path.c_str(), 0, nullptr) == ZOK) continue;
      const int code = zoo_create(handle_, path.c_str(), "", 0, &ZOO_OPEN_ACL_UNSAFE, ZOO_PERSISTENT, nullptr, 0);
      if (code != ZNODEEXISTS) TAMP_TRY(Convert(code, path));
    }
    return {};
  }

  Result<bool> IsOpenToAll(const std::string& path) {
    ACL_vector acl{};
    TAMP_TRY(Convert(zoo_get_acl(handle_, path.c_str(), &acl, nullptr), path));
    const bool open = std::any_of(acl.data, acl.data + acl.count,
                                  [](const ACL& entry) { return std::string_view(entry.id.scheme) == "world"; });
    deallocate_ACL_vector(&acl);
    return open;
  }

  // Children come first, so that a root which is closed says that all is done.
  Status Restrict(const std::string& path) {
    TAMP_ASSIGN(const std::vector<std::string> children, List(path.substr(address_.root.size()), nullptr));
    for (const std::string& child : children) TAMP_TRY(Restrict(fmt::format("{}/{}", path, child)));
    const int code = zoo_set_acl(handle_, path.c_str(), -1, acl_);
    return code == ZNONODE ? Status() : Convert(code, path);
  }

  std::string Full(const std::string& path) const { return address_.root + path; }

  Status Convert(int code, const std::string& path) const {
    switch (code) {
      case ZOK:
        return {};
      case ZNONODE:
      case ZNODEEXISTS:
      case ZBADVERSION:
      case ZNOTEMPTY:
      case ZNOCHILDRENFOREPHEMERALS:
        return Conflict("{}: {}", path, zerror(code));
      case ZNOAUTH:
        return Invalid("ZooKeeper at {} refuses {}: it belongs to another login (see --zk-auth)", address_.hosts, path);
      case ZBADARGUMENTS:
        return Invalid("ZooKeeper at {} refuses {}: {}", address_.hosts, path, zerror(code));
      default:
        // When in doubt the outcome is unknown, which is the safe thing for a writer to assume.
        return Unavailable("ZooKeeper at {}: {}", address_.hosts, zerror(code));
    }
  }

  Address address_;
  WatchTable watches_;
  std::mutex mutex_;
  Callback on_expired_;
  std::condition_variable connected_signal_;
  bool connected_ = false;
  std::chrono::steady_clock::time_point disconnected_at_;
  Millis patience_{0};
  const ACL_vector* acl_ = &ZOO_OPEN_ACL_UNSAFE;
  zhandle_t* handle_ = nullptr;
};

}  // namespace

Result<Connector> ZooKeeperConnector(std::string_view address, Millis session_timeout, std::string login) {
  TAMP_ASSIGN(Address parsed, ParseAddress(address));
  zoo_set_debug_level(ZOO_LOG_LEVEL_ERROR);
  return Connector([parsed = std::move(parsed), session_timeout,
                    login = std::move(login)](Callback on_expired) -> Result<std::shared_ptr<Metastore>> {
    auto session = std::make_shared<ZooKeeperSession>(parsed, std::move(on_expired));
    TAMP_TRY(session->Open(session_timeout, login));
    return session;
  });
}

}  // namespace tamp
