#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "common/base/status.h"
#include "common/base/time.h"
#include "common/http/tls.h"

struct ssl_st;

namespace tamp::http {

// Whether a server on this host could be reached from this machine alone.
bool IsLoopback(const std::string& host);

// A TCP socket whose calls block, each for no longer than it is told. One thread uses it; any may Interrupt it.
class Socket {
 public:
  Socket() = default;
  explicit Socket(int descriptor) : descriptor_(descriptor) {}
  Socket(Socket&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)), tls_(std::move(other.tls_)) {}
  Socket& operator=(Socket&& other) noexcept;
  ~Socket();

  // An error names the address.
  static Result<Socket> Listen(const std::string& host, int port);
  // Unavailable if nobody came in time, and Cancelled once interrupted.
  Result<Socket> Accept(Millis patience) const;
  int local_port() const;
  // Such as 127.0.0.1. Empty if the peer has gone.
  std::string peer_address() const;

  // Shakes hands as the server. Invalid means that the client spoke plain HTTP, and the socket is then still plain.
  Status AcceptTls(const TlsIdentity& identity, Millis patience);

  // 0 once the peer has finished sending.
  Result<size_t> Receive(std::span<char> into, Millis patience) const;
  // `patience` bounds each stall, not the whole.
  Status Send(std::string_view bytes, Millis patience) const;

  void FinishSending() const;
  // Ends the call in progress, and every later one.
  void Interrupt() const;

 private:
  bool WaitFor(int events, Millis patience) const;
  // Repeats an OpenSSL call until it gives a count of bytes, or 0 at the end.
  template <typename Call>
  Result<size_t> DriveTls(Call call, Millis patience) const;

  int descriptor_ = -1;
  std::shared_ptr<ssl_st> tls_;
};

}  // namespace tamp::http
