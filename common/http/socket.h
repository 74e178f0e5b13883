#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "common/base/status.h"
#include "common/base/time.h"

namespace tamp::http {

// A TCP socket whose calls block, each for no longer than it is told. One thread uses it; any may Interrupt it.
class Socket {
 public:
  Socket() = default;
  explicit Socket(int descriptor) : descriptor_(descriptor) {}
  Socket(Socket&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  Socket& operator=(Socket&& other) noexcept;
  ~Socket();

  // An error names the address.
  static Result<Socket> Listen(const std::string& host, int port);
  // Unavailable if nobody came in time, and Cancelled once interrupted.
  Result<Socket> Accept(Millis patience) const;
  int local_port() const;
  // Such as 127.0.0.1. Empty if the peer has gone.
  std::string peer_address() const;

  // 0 once the peer has finished sending.
  Result<size_t> Receive(std::span<char> into, Millis patience) const;
  // `patience` bounds each stall, not the whole.
  Status Send(std::string_view bytes, Millis patience) const;

  void FinishSending() const;
  // Ends the call in progress, and every later one.
  void Interrupt() const;

 private:
  bool WaitFor(int events, Millis patience) const;

  int descriptor_ = -1;
};

}  // namespace tamp::http
