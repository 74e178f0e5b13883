#include "common/http/socket.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <memory>
#include <system_error>

#include "common/base/text.h"

namespace tamp::http {
namespace {

constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

std::string LastError() { return std::generic_category().message(errno); }
int AsInt(size_t size) { return static_cast<int>(std::min<size_t>(size, INT_MAX)); }
bool WouldBlock() { return errno == EAGAIN || errno == EINTR; }

void Enable(int descriptor, int level, int option) {
  const int on = 1;
  setsockopt(descriptor, level, option, &on, sizeof on);
}

// "localhost" has two addresses, and more clients try the IPv4 one.
const addrinfo& PreferIpv4(const addrinfo& first) {
  for (const addrinfo* address = &first; address != nullptr; address = address->ai_next) {
    if (address->ai_family == AF_INET) return *address;
  }
  return first;
}

using Addresses = std::shared_ptr<const addrinfo>;

Result<Addresses> Resolve(const std::string& host, int port) {
  const std::string name = host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2) : host;
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(name.c_str(), std::to_string(port).c_str(), &hints, &found); error != 0) {
    return Invalid("{}", gai_strerror(error));
  }
  return Addresses(found, freeaddrinfo);
}

}  // namespace

bool IsLoopback(const std::string& host) {
  const Result<Addresses> found = Resolve(host, 0);
  if (!found.ok()) return false;
  const addrinfo& address = PreferIpv4(**found);
  if (address.ai_family == AF_INET6) {
    return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6*>(address.ai_addr)->sin6_addr);
  }
  return ntohl(reinterpret_cast<const sockaddr_in*>(address.ai_addr)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

Socket& Socket::operator=(Socket&& other) noexcept {
  tls_ = std::move(other.tls_);
  const Socket previous(std::exchange(descriptor_, std::exchange(other.descriptor_, -1)));
  return *this;
}

Socket::~Socket() {
  if (descriptor_ >= 0) close(descriptor_);
}

Result<Socket> Socket::Listen(const std::string& host, int port) {
  const std::string failure = fmt::format("cannot listen on {}:{}", Printable(host), port);
  if (port < 0 || port > 65535) return Invalid("{}: a port is from 0 to 65535", failure);
  TAMP_ASSIGN(const Addresses found, Resolve(host, port).In(failure));
  const addrinfo& address = PreferIpv4(*found);

  const int descriptor = socket(address.ai_family, SOCK_STREAM | kSocketFlags, 0);
  if (descriptor < 0) return IoError("{}: {}", failure, LastError());
  Socket listener(descriptor);
  Enable(descriptor, SOL_SOCKET, SO_REUSEADDR);
  if (bind(descriptor, address.ai_addr, address.ai_addrlen) != 0 || listen(descriptor, SOMAXCONN) != 0) {
    if (errno == EADDRINUSE) return Conflict("{}: the port is already in use", failure);
    return IoError("{}: {}", failure, LastError());
  }
  return listener;
}

Result<Socket> Socket::Accept(Millis patience) const {
  WaitFor(POLLIN, patience);
  const int descriptor = accept4(descriptor_, nullptr, nullptr, kSocketFlags);
  if (descriptor >= 0) {
    Enable(descriptor, IPPROTO_TCP, TCP_NODELAY);
    return Socket(descriptor);
  }
  if (WouldBlock() || errno == ECONNABORTED) return Unavailable("nobody connected");
  if (errno == EINVAL) return Cancelled("the socket no longer listens");
  return IoError("cannot accept a connection: {}", LastError());
}

int Socket::local_port() const {
  // The port lies at the same place in an IPv4 address.
  sockaddr_in6 address{};
  socklen_t size = sizeof address;
  getsockname(descriptor_, reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

std::string Socket::peer_address() const {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  std::array<char, NI_MAXHOST> host{};
  if (getpeername(descriptor_, generic, &size) != 0) return "";
  return getnameinfo(generic, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST) == 0 ? host.data() : "";
}

template <typename Call>
Result<size_t> Socket::DriveTls(Call call, Millis patience) const {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (true) {
    ERR_clear_error();
    const int outcome = call();
    if (outcome > 0) return static_cast<size_t>(outcome);
    const int error = SSL_get_error(tls_.get(), outcome);
    if (error == SSL_ERROR_ZERO_RETURN) return size_t{0};
    if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE) {
      if (ERR_GET_REASON(ERR_peek_error()) == SSL_R_HTTP_REQUEST) return Invalid("this port speaks TLS: use https://");
      return IoError("{}", TakeTlsError());
    }
    const auto left = std::chrono::ceil<Millis>(deadline - std::chrono::steady_clock::now());
    if (!WaitFor(error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, left)) return Unavailable("the peer fell silent");
  }
}

Status Socket::AcceptTls(const TlsIdentity& identity, Millis patience) {
  tls_.reset(SSL_new(identity.get()), SSL_free);
  if (!tls_ || SSL_set_fd(tls_.get(), descriptor_) != 1) return Internal("cannot set up TLS: {}", TakeTlsError());
  const Result<size_t> shaken = DriveTls([this] { return SSL_accept(tls_.get()); }, patience);
  if (shaken.ok() && *shaken > 0) return {};
  tls_.reset();
  return shaken.ok() ? Unavailable("the peer closed the connection") : shaken.status();
}

Result<size_t> Socket::Receive(std::span<char> into, Millis patience) const {
  if (tls_) return DriveTls([&] { return SSL_read(tls_.get(), into.data(), AsInt(into.size())); }, patience);
  while (true) {
    const ssize_t count = recv(descriptor_, into.data(), into.size(), 0);
    if (count >= 0) return static_cast<size_t>(count);
    if (!WouldBlock()) return IoError("{}", LastError());
    if (!WaitFor(POLLIN, patience)) return Unavailable("the sender fell silent");
  }
}

Status Socket::Send(std::string_view bytes, Millis patience) const {
  while (tls_ && !bytes.empty()) {
    TAMP_ASSIGN(const size_t count,
                DriveTls([&] { return SSL_write(tls_.get(), bytes.data(), AsInt(bytes.size())); }, patience));
    if (count == 0) return IoError("the receiver closed the connection");
    bytes.remove_prefix(count);
  }
  while (!bytes.empty()) {
    const ssize_t count = send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count >= 0) {
      bytes.remove_prefix(static_cast<size_t>(count));
    } else if (!WouldBlock()) {
      return IoError("{}", LastError());
    } else if (!WaitFor(POLLOUT, patience)) {
      return Unavailable("the receiver stopped reading");
    }
  }
  return {};
}

void Socket::FinishSending() const {
  if (tls_) SSL_shutdown(tls_.get());
  shutdown(descriptor_, SHUT_WR);
}

void Socket::Interrupt() const { shutdown(descriptor_, SHUT_RDWR); }

bool Socket::WaitFor(int events, Millis patience) const {
  pollfd watched{.fd = descriptor_, .events = static_cast<int16_t>(events)};
  // A signal counts as readiness: the caller tries again.
  return poll(&watched, 1, static_cast<int>(std::clamp<int64_t>(patience.count(), 0, INT_MAX))) != 0;
}

}  // namespace tamp::http
