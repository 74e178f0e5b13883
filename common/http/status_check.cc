#include "common/http/status_check.h"

#include <boost/asio/connect.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/write.hpp>
#include <optional>

#include "common/base/text.h"

namespace tamp::http {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

constexpr size_t kMostHeadBytes = size_t{64} << 10;

// One connection, whose steps block until they are done or the deadline has come.
class TimedCall {
 public:
  explicit TimedCall(Millis deadline) : deadline_(deadline), end_(std::chrono::steady_clock::now() + deadline) {}

  Result<int> Get(const WebUrl& url) {
    TAMP_TRY(Connect(url));
    request_ =
        fmt::format("GET {} HTTP/1.1\r\nHost: {}\r\nUser-Agent: tamp\r\nAccept: */*\r\nConnection: close\r\n\r\n",
                    url.target, url.authority);
    if (!url.tls) return Exchange(socket_);
    TAMP_TRY(Handshake(url.host));
    return Exchange(*tls_);
  }

 private:
  auto Done() {
    return [this](const error_code& error, const auto&... /*result*/) { outcome_ = error; };
  }

  Status Wait(std::string_view failure) {
    io_.restart();
    io_.run_until(end_);
    const std::optional<error_code> outcome = std::exchange(outcome_, std::nullopt);
    if (!outcome) return Unavailable("no answer within {} ms", deadline_.count());
    if (*outcome == asio::error::not_found) return Unavailable("the head of its reply is too long");
    return *outcome ? Unavailable("{}: {}", failure, outcome->message()) : Status();
  }

  Status Connect(const WebUrl& url) {
    error_code error;
    const auto addresses = tcp::resolver(io_).resolve(url.host, url.port, tcp::resolver::numeric_service, error);
    if (error) return Unavailable("cannot resolve {}: {}", url.host, error.message());
    asio::async_connect(socket_, addresses, Done());
    return Wait("cannot connect");
  }

  Status Handshake(const std::string& host) {
    asio::ssl::context& context = tls_context_.emplace(asio::ssl::context::tls_client);
    context.set_default_verify_paths();
    context.set_verify_mode(asio::ssl::verify_peer);
    SSL* session = tls_.emplace(socket_, context).native_handle();
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host.c_str()) != 1) {
      if (SSL_set1_host(session, host.c_str()) != 1 || SSL_set_tlsext_host_name(session, host.c_str()) != 1) {
        return Unavailable("TLS cannot be used with the host name {}", host);
      }
    }
    tls_->async_handshake(asio::ssl::stream_base::client, Done());
    return Wait("the TLS handshake failed");
  }

  template <typename Stream>
  Result<int> Exchange(Stream& stream) {
    asio::async_write(stream, asio::buffer(request_), Done());
    TAMP_TRY(Wait("cannot send the request"));
    while (true) {
      asio::async_read_until(stream, asio::dynamic_buffer(reply_, kMostHeadBytes), "\r\n\r\n", Done());
      TAMP_TRY(Wait("no reply"));
      const int64_t status =
          reply_.starts_with("HTTP/1.") && reply_.size() > 12 ? ParseInteger(reply_.substr(9, 3)).value_or(0) : 0;
      if (status < 100) return Unavailable("its reply is not HTTP");
      if (status >= 200) return static_cast<int>(status);
      reply_.erase(0, reply_.find("\r\n\r\n") + 4);  // An interim reply.
    }
  }

  const Millis deadline_;
  const std::chrono::steady_clock::time_point end_;
  asio::io_context io_;
  std::string request_;
  std::string reply_;
  std::optional<error_code> outcome_;
  tcp::socket socket_{io_};
  std::optional<asio::ssl::context> tls_context_;
  std::optional<asio::ssl::stream<tcp::socket&>> tls_;
};

}  // namespace

Result<int> GetStatus(const WebUrl& url, Millis deadline) {
  try {
    return TimedCall(deadline).Get(url);
  } catch (const boost::system::system_error& error) {
    return Unavailable("cannot call {}: {}", url.authority, error.what());
  }
}

}  // namespace tamp::http
