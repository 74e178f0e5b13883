#include "common/http/server.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>
#include <system_error>
#include <thread>

#include "common/base/log.h"
#include "common/http/connection.h"

namespace tamp::http {
namespace {

constexpr Millis kTidyInterval = std::chrono::seconds(1);
constexpr size_t kMaxRefusedSockets = 32;

// Handlers block, so each connection has a thread.
class ThreadedServer : public Server {
 public:
  ThreadedServer(Socket listener, const ServerLimits& limits, TlsIdentity tls)
      : listener_(std::move(listener)), port_(listener_.local_port()), limits_(limits), tls_(std::move(tls)) {}

  ~ThreadedServer() override {
    {
      const std::scoped_lock lock(mutex_);
      stopping_ = true;
      for (const Client& client : clients_) client.connection.socket.Interrupt();
    }
    stopped_.notify_all();
    listener_.Interrupt();
    if (acceptor_.joinable()) acceptor_.join();
    for (Client& client : clients_) client.thread.join();
  }

  int port() const override { return port_; }

  void Start(std::function<Response(Request)> serve) override {
    TAMP_CHECK(!acceptor_.joinable());
    serve_ = std::move(serve);
    acceptor_ = std::thread([this] { AcceptUntilStopped(); });
  }

 private:
  struct Client {
    Connection connection;
    std::thread thread;
    bool evicted = false;
    bool finished = false;
  };

  void AcceptUntilStopped() {
    while (true) {
      Result<Socket> socket = listener_.Accept(kTidyInterval);
      std::unique_lock lock(mutex_);
      if (stopping_) return;
      ForgetFinished();
      if (socket.ok()) {
        Admit(std::move(*socket));
        continue;
      }
      refused_.clear();
      if (socket.status().code() != Code::kUnavailable) {
        // Out of descriptors, most likely. Trying again at once would spin.
        LogWarning("{}", socket.status().message());
        stopped_.wait_for(lock, kTidyInterval, [this] { return stopping_; });
      }
    }
  }

  void ForgetFinished() {
    clients_.remove_if([](Client& client) {
      if (client.finished) client.thread.join();
      return client.finished;
    });
  }

  bool MakeRoom() {
    if (static_cast<size_t>(std::ranges::count(clients_, false, &Client::evicted)) < limits_.max_connections)
      return true;
    for (Client& client : clients_) {
      if (client.evicted || !client.connection.idle.exchange(false)) continue;
      client.evicted = true;
      client.connection.socket.Interrupt();
      return true;
    }
    return false;
  }

  void Admit(Socket socket) {
    if (!MakeRoom()) {
      Refuse(std::move(socket));
      return;
    }
    Client& client = clients_.emplace_back();
    client.connection.socket = std::move(socket);
    try {
      client.thread = std::thread([this, &client] {
        Converse(client.connection, limits_, tls_, serve_);
        const std::scoped_lock lock(mutex_);
        client.connection.socket = Socket();
        client.finished = true;
      });
    } catch (const std::system_error& error) {
      LogWarning("cannot start a thread for a connection: {}", error.what());
      Refuse(std::move(client.connection.socket));
      clients_.pop_back();
    }
  }

  // The socket stays open for a moment, or the request that is on its way would reset it before the reply is read.
  void Refuse(Socket socket) {
    // A handshake would let the client hold up this thread.
    if (tls_) return;
    Response busy = ErrorResponse(429, "the server has too many requests running: try again");
    busy.headers["Retry-After"] = "1";
    if (!socket.Send(SerializeClosing(busy), Millis(0)).ok()) return;
    socket.FinishSending();
    refused_.push_back(std::move(socket));
    if (refused_.size() > kMaxRefusedSockets) refused_.pop_front();
  }

  const Socket listener_;
  const int port_;
  const ServerLimits limits_;
  const TlsIdentity tls_;
  std::function<Response(Request)> serve_;
  std::thread acceptor_;

  std::mutex mutex_;
  std::condition_variable stopped_;
  bool stopping_ = false;
  std::list<Client> clients_;  // Oldest first.
  std::deque<Socket> refused_;
};

}  // namespace

Result<std::unique_ptr<Server>> Server::Listen(const std::string& host, int port, const ServerLimits& limits,
                                               TlsIdentity tls) {
  TAMP_ASSIGN(Socket listener, Socket::Listen(host, port));
  return std::make_unique<ThreadedServer>(std::move(listener), limits, std::move(tls));
}

}  // namespace tamp::http
