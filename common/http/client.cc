#include "common/http/client.h"

#include <cpprest/http_client.h>
#include <pplx/threadpool.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <mutex>

namespace tamp::http {
namespace {

namespace streams = concurrency::streams;

// They only move bytes between sockets and buffers. cpprestsdk would start 40.
constexpr size_t kPoolThreads = 2;
constexpr Millis kCheckInterval{200};
constexpr size_t kChunkBytes = size_t{256} << 10;

// A request's body as cpprestsdk reads it. Each read is handed to the thread that called Send, so a slow source holds
// up no thread of the pool, and no source is touched after Send has returned.
class BodyPump : public streams::details::streambuf_state_manager<uint8_t> {
 public:
  BodyPump() : streambuf_state_manager(std::ios_base::in) {}

  // Serves reads until Finish is called, and calls `while_idle` now and then. Returns the source's error, if it had
  // one.
  Status Run(ByteSource* source, const std::function<void()>& while_idle) {
    Status failure;
    while (std::optional<Demand> demand = NextDemand(while_idle)) {
      const Result<size_t> count = ReadGuarded(*source, demand->into);
      if (count.ok()) {
        demand->filled.set(*count);
      } else {
        failure = count.status();
        demand->filled.set_exception(std::make_exception_ptr(std::runtime_error(failure.message())));
      }
    }
    return failure;
  }

  void Finish() {
    const std::scoped_lock lock(mutex_);
    finished_ = true;
    changed_.notify_one();
  }

  bool can_seek() const override { return false; }
  bool has_size() const override { return false; }
  utility::size64_t size() const override { return 0; }
  size_t buffer_size(std::ios_base::openmode /*direction*/) const override { return 0; }
  void set_buffer_size(size_t /*size*/, std::ios_base::openmode /*direction*/) override {}
  size_t in_avail() const override { return 0; }
  pos_type getpos(std::ios_base::openmode /*direction*/) const override { return kNowhere; }
  pos_type seekpos(pos_type /*position*/, std::ios_base::openmode /*direction*/) override { return kNowhere; }
  pos_type seekoff(off_type /*offset*/, std::ios_base::seekdir /*way*/, std::ios_base::openmode /*mode*/) override {
    return kNowhere;
  }
  bool acquire(uint8_t*& /*bytes*/, size_t& /*count*/) override { return false; }
  void release(uint8_t* /*bytes*/, size_t /*count*/) override {}

 private:
  static constexpr std::streamoff kNowhere = -1;

  struct Demand {
    std::span<char> into;
    pplx::task_completion_event<size_t> filled;
  };

  // A demand that is never answered would leave the request waiting for ever.
  static Result<size_t> ReadGuarded(ByteSource& source, std::span<char> into) {
    try {
      return source.Read(into);
    } catch (const std::exception& error) {
      return Internal("cannot read the body: {}", error.what());
    }
  }

  std::optional<Demand> NextDemand(const std::function<void()>& while_idle) {
    std::unique_lock lock(mutex_);
    while (!changed_.wait_for(lock, kCheckInterval, [this] { return finished_ || demand_; })) {
      lock.unlock();
      while_idle();
      lock.lock();
    }
    return finished_ ? std::nullopt : std::exchange(demand_, std::nullopt);
  }

  pplx::task<size_t> _getn(uint8_t* bytes, size_t count) override {
    const pplx::task_completion_event<size_t> filled;
    const std::scoped_lock lock(mutex_);
    demand_ = Demand{{reinterpret_cast<char*>(bytes), count}, filled};
    changed_.notify_one();
    return pplx::task<size_t>(filled);
  }

  // The HTTP client calls none of these.
  [[noreturn]] static void Unsupported() { throw std::logic_error("a request's body is read only in blocks"); }
  pplx::task<int_type> _putc(uint8_t /*byte*/) override { Unsupported(); }
  pplx::task<size_t> _putn(const uint8_t* /*bytes*/, size_t /*count*/) override { Unsupported(); }
  pplx::task<int_type> _bumpc() override { Unsupported(); }
  int_type _sbumpc() override { Unsupported(); }
  pplx::task<int_type> _getc() override { Unsupported(); }
  int_type _sgetc() override { Unsupported(); }
  pplx::task<int_type> _nextc() override { Unsupported(); }
  pplx::task<int_type> _ungetc() override { Unsupported(); }
  size_t _scopy(uint8_t* /*bytes*/, size_t /*count*/) override { Unsupported(); }
  pplx::task<bool> _sync() override { Unsupported(); }
  uint8_t* _alloc(size_t /*count*/) override { Unsupported(); }
  void _commit(size_t /*count*/) override { Unsupported(); }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Demand> demand_;
  bool finished_ = false;
};

struct Url {
  std::string origin;
  std::string target;
};

// A forwarded target may hold characters that curl sent as they were, and that cpprestsdk refuses.
Url SplitUrl(std::string_view text) {
  const size_t scheme = text.find("://");
  const size_t path = std::min(text.find('/', scheme == std::string_view::npos ? 0 : scheme + 3), text.size());
  Url url{.origin = std::string(text.substr(0, path))};
  for (const char c : text.substr(path)) {
    const bool plain = std::string_view("%/?&=+:@,;!$'()*").find(c) != std::string_view::npos;
    url.target += plain ? std::string(1, c) : PercentEncode({&c, 1});
  }
  return url;
}

bool IsAboutTheConnection(std::string_view header) {
  constexpr std::array<std::string_view, 8> kNames{"host",       "connection", "content-length", "expect",
                                                   "keep-alive", "te",         "upgrade",        "transfer-encoding"};
  return std::ranges::find(kNames, ToLower(header)) != kNames.end();
}

web::http::client::http_client_config ConfigFor(const Call& call) {
  web::http::client::http_client_config config;
  config.set_timeout(call.timeout);
  config.set_chunksize(kChunkBytes);
  config.set_max_redirects(0);
  config.set_proxy(web::web_proxy(web::web_proxy::disabled));
  if (!call.authorities.empty()) {
    config.set_ssl_context_callback([file = call.authorities](boost::asio::ssl::context& context) {
      // It was readable at the start. If it no longer is, the handshake fails.
      SSL_CTX_load_verify_file(context.native_handle(), file.c_str());
    });
  }
  return config;
}

// cpprestsdk would hand the brackets of an IPv6 address to the resolver.
web::uri WithoutBrackets(const web::uri& origin) {
  const std::string& host = origin.host();
  if (!host.starts_with('[') || !host.ends_with(']')) return origin;
  return web::uri_builder(origin).set_host(host.substr(1, host.size() - 2)).to_uri();
}

// Throws what cpprestsdk throws. A client serves one call: on a reused connection it would resend a request unasked.
Result<Response> Exchange(const Call& call, const Url& url, Status& body_failure) {
  web::http::client::http_client client(WithoutBrackets(url.origin), ConfigFor(call));
  web::http::http_request request(call.method);
  request.set_request_uri(url.target);
  // Under TLS, cpprestsdk would look for this whole header in the certificate, port and all. It then writes its own.
  if (!url.origin.starts_with("https:")) request.headers().add("Host", url.origin.substr(url.origin.find("://") + 3));
  for (const auto& [name, value] : call.headers) {
    if (Printable(name) != name || value.find_first_of("\r\n") != std::string::npos) {
      return Invalid("header {} holds a line break", Quoted(name));
    }
    if (!IsAboutTheConnection(name)) request.headers().add(name, value);
  }

  const auto pump = std::make_shared<BodyPump>();
  if (call.body != nullptr && call.body->size() != 0U) {
    request.set_body(streams::istream(streams::streambuf<uint8_t>(pump)));
    if (const std::optional<uint64_t> size = call.body->size()) request.headers().set_content_length(*size);
  }
  const pplx::cancellation_token_source cancellation;
  const pplx::task<web::http::http_response> answered =
      client.request(request, cancellation.get_token()).then([](const web::http::http_response& head) {
        return head.content_ready();
      });
  answered.then([pump](const pplx::task<web::http::http_response>& /*outcome*/) { pump->Finish(); });
  body_failure = pump->Run(call.body, [&] {
    if (call.abandon && call.abandon()) cancellation.cancel();
  });
  const web::http::http_response response = answered.get();
  const std::vector<unsigned char> body = response.extract_vector().get();
  return Response{.status = response.status_code(),
                  .content_type = response.headers().content_type(),
                  .body = std::string(body.begin(), body.end())};
}

std::string Cause(const web::http::http_exception& error, Millis timeout) {
  if (error.error_code() == std::errc::timed_out) return fmt::format("it was silent for {} ms", timeout.count());
  // This is how cpprestsdk reports a refused connection too.
  if (error.error_code() == std::errc::host_unreachable) return "cannot connect";
  if (std::string_view(error.what()).find("SSL handshake") != std::string_view::npos) {
    return "the TLS handshake failed: its certificate is not trusted for that name (see --tls-ca), or it speaks no TLS";
  }
  return error.what();
}

}  // namespace

Result<Response> Send(const Call& call) {
  const Url url = SplitUrl(call.url);
  Status body_failure;
  try {
    static std::once_flag pool_started;
    std::call_once(pool_started, [] {
      // OpenSSL has to be set up first. At exit it would otherwise be torn down while the pool still uses it.
      OPENSSL_init_ssl(0, nullptr);
      crossplat::threadpool::initialize_with_threads(kPoolThreads);
    });
    return Exchange(call, url, body_failure);
  } catch (const web::uri_exception&) {
    return Invalid("{} is not a URL", Quoted(call.url));
  } catch (const std::invalid_argument& error) {
    return Invalid("cannot call {}: {}", Quoted(call.url), error.what());
  } catch (const web::http::http_exception& error) {
    if (!body_failure.ok()) return body_failure;
    return Unavailable("no reply from {}: {}", url.origin, Cause(error, call.timeout));
  } catch (const std::exception& error) {
    if (!body_failure.ok()) return body_failure;
    return Unavailable("no reply from {}: {}", url.origin, error.what());
  }
}

}  // namespace tamp::http
