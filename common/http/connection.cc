// Only the parser of Beast is used: its streams would bring in Asio, which is slow to compile.
#include "common/http/connection.h"

#include <algorithm>
#include <array>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>
#include <cstring>
#include <exception>

#include "common/base/log.h"

namespace tamp::http {
namespace {

namespace beast = boost::beast;
using Clock = std::chrono::steady_clock;

// Each may be a request to S3.
constexpr uint64_t kStreamBlockBytes = uint64_t{4} << 20;

std::string_view View(beast::string_view text) { return {text.data(), text.size()}; }

struct Head {
  std::string method;
  std::string target;
  bool is_http10 = false;
  StringMap headers;
};

// Collects the head of one request, then copies its body to wherever `space` points.
class Parser : public beast::http::basic_parser<true> {
 public:
  Parser() {
    body_limit(UINT64_MAX);
    header_limit(UINT32_MAX);
  }

  Head head;
  std::span<char> space;

 private:
  using Error = beast::error_code;
  using Text = beast::string_view;

  void on_request_impl(beast::http::verb /*verb*/, Text method, Text target, int version, Error& /*error*/) override {
    head = {.method = std::string(method), .target = std::string(target), .is_http10 = version < 11};
  }
  void on_field_impl(beast::http::field /*field*/, Text name, Text value, Error& /*error*/) override {
    if (is_header_done()) return;  // A trailer.
    const auto [entry, added] = head.headers.emplace(ToLower(View(name)), View(value));
    if (!added) entry->second.append(", ").append(View(value));
  }
  size_t on_body_impl(Text bytes, Error& /*error*/) override {
    const size_t count = View(bytes).copy(space.data(), space.size());
    space = space.subspan(count);
    return count;
  }
  size_t on_chunk_body_impl(uint64_t /*remaining*/, Text bytes, Error& error) override {
    return on_body_impl(bytes, error);
  }
  void on_response_impl(int /*code*/, Text /*reason*/, int /*version*/, Error& /*error*/) override {}
  void on_header_impl(Error& /*error*/) override {}
  void on_body_init_impl(const boost::optional<uint64_t>& /*length*/, Error& /*error*/) override {}
  void on_chunk_header_impl(uint64_t /*size*/, Text /*extensions*/, Error& /*error*/) override {}
  void on_finish_impl(Error& /*error*/) override {}
};

// What has been received and not yet parsed. It outlives a request, since the next may have been sent behind it.
class Inbox {
 public:
  Inbox(const Socket& socket, size_t capacity) : socket_(socket), bytes_(capacity) {}

  std::string_view unread() const { return {bytes_.data() + begin_, end_ - begin_}; }
  void Skip(size_t count) { begin_ += count; }

  Status Receive(Millis patience) {
    std::memmove(bytes_.data(), bytes_.data() + begin_, end_ - begin_);
    end_ -= begin_;
    begin_ = 0;
    if (end_ == bytes_.size()) return Invalid("a chunk's header or trailer is too long");
    TAMP_ASSIGN(const size_t count, socket_.Receive(std::span(bytes_).subspan(end_), patience));
    if (count == 0) return Unavailable("the sender closed the connection");
    end_ += count;
    return {};
  }

  // False if the parser can do no more until more has been received.
  Result<bool> Feed(Parser& parser) {
    if (begin_ == end_) return false;
    beast::error_code error;
    try {
      begin_ += parser.put(boost::asio::const_buffer(bytes_.data() + begin_, end_ - begin_), error);
    } catch (const std::length_error&) {
      return Invalid("a folded header is too long");
    }
    if (error && error != beast::http::error::need_more) return Invalid("{}", error.message());
    return !error;
  }

 private:
  const Socket& socket_;
  std::vector<char> bytes_;
  size_t begin_ = 0;
  size_t end_ = 0;
};

// Takes from the socket only as fast as the handler reads.
class Body : public ByteSource {
 public:
  Body(const Socket& socket, Inbox& inbox, Parser& parser, Millis patience)
      : socket_(socket),
        inbox_(inbox),
        parser_(parser),
        patience_(patience),
        owes_continue_(!parser.head.is_http10 &&
                       EqualsIgnoreCase(Lookup(parser.head.headers, "expect").value_or(""), "100-continue")) {
    if (!parser.chunked()) size_ = parser.content_length().value_or(0);
  }

  std::optional<uint64_t> size() const override { return size_; }

  Result<size_t> Read(std::span<char> into) override {
    parser_.space = into;
    if (failure_.ok() && !into.empty()) failure_ = Advance();
    if (!failure_.ok()) return Invalid("the request's body broke off: {}", failure_.message());
    return into.size() - parser_.space.size();
  }

  // Drops as much of the body as has arrived. True if that was all of it, so that another request can follow.
  bool SkipRest() {
    std::array<char, 4096> scratch{};
    while (failure_.ok() && !parser_.is_done()) {
      parser_.space = scratch;
      const Result<bool> advanced = inbox_.Feed(parser_);
      parser_.space = {};
      if (!advanced.ok() || !*advanced) return false;
    }
    return failure_.ok();
  }

 private:
  // Parses until some bytes have been copied out or the body has ended.
  Status Advance() {
    const size_t wanted = parser_.space.size();
    while (!parser_.is_done() && parser_.space.size() == wanted) {
      if (std::exchange(owes_continue_, false)) TAMP_TRY(socket_.Send("HTTP/1.1 100 Continue\r\n\r\n", patience_));
      TAMP_ASSIGN(const bool advanced, inbox_.Feed(parser_));
      if (!advanced) TAMP_TRY(inbox_.Receive(patience_));
    }
    return {};
  }

  const Socket& socket_;
  Inbox& inbox_;
  Parser& parser_;
  Millis patience_;
  bool owes_continue_;
  std::optional<uint64_t> size_;
  Status failure_;
};

std::string Serialize(const Response& response, bool keep_alive, bool with_body) {
  const auto status = beast::http::int_to_status(static_cast<unsigned>(response.status));
  std::string text = fmt::format("HTTP/1.1 {} {}\r\nConnection: {}\r\n", response.status,
                                 View(beast::http::obsolete_reason(status)), keep_alive ? "keep-alive" : "close");
  for (const auto& [name, value] : response.headers) text += fmt::format("{}: {}\r\n", name, Printable(value));
  if (response.status == 204 || response.status == 304) return text + "\r\n";
  text += fmt::format("Content-Type: {}\r\nX-Content-Type-Options: nosniff\r\nContent-Length: {}\r\n\r\n",
                      Printable(response.content_type),
                      response.stream ? response.stream->size().value() : response.body.size());
  if (with_body) text += response.body;
  return text;
}

class Conversation {
 public:
  Conversation(Connection& connection, const ServerLimits& limits, const std::function<Response(Request)>& serve)
      : connection_(connection), limits_(limits), serve_(serve), inbox_(connection.socket, limits.max_header_bytes) {}

  bool ShakeHands(const TlsIdentity& tls) {
    const Status shaken = connection_.socket.AcceptTls(tls, limits_.idle_timeout);
    if (shaken.code() == Code::kInvalid) return Reply(SerializeClosing(ErrorResponse(shaken)), false);
    if (!shaken.ok()) LogDebug("a TLS handshake failed: {}", shaken.message());
    return shaken.ok();
  }

  // True if another request may follow.
  bool AnswerOne() {
    Parser parser;
    const Status head = ReadHead(parser);
    if (head.code() == Code::kTooLarge) return Reply(SerializeClosing(ErrorResponse(431, head.message())), false);
    if (head.code() == Code::kInvalid) {
      return Reply(SerializeClosing(ErrorResponse(head.In("malformed HTTP request"))), false);
    }
    if (head.code() == Code::kUnavailable && (parser.got_some() || !inbox_.unread().empty())) {
      return Reply(SerializeClosing(ErrorResponse(408, "the request's headers did not arrive in time")), false);
    }
    if (!head.ok() || !connection_.idle.exchange(false)) return false;

    Body body(connection_.socket, inbox_, parser, limits_.idle_timeout);
    const Response response = Handle(parser.head, body);
    LogDebug("{} {}: {}", parser.head.method, LoggableTarget(parser.head.target), response.status);
    const bool keep_alive = body.SkipRest() && parser.keep_alive();
    const bool with_body = parser.head.method != "HEAD";
    if (response.stream && with_body) return Stream(response, keep_alive);
    return Reply(Serialize(response, keep_alive, with_body), keep_alive);
  }

 private:
  // The head waits for the first block. After that, only a body shorter than its Content-Length can tell of an error.
  bool Stream(const Response& response, bool keep_alive) {
    std::vector<char> block(std::clamp<uint64_t>(response.stream->size().value(), 1, kStreamBlockBytes));
    Result<size_t> count = response.stream->Read(block);
    if (!count.ok()) return Reply(Serialize(ErrorResponse(count.status()), keep_alive, true), keep_alive);
    if (!connection_.socket.Send(Serialize(response, keep_alive, false), limits_.idle_timeout).ok()) return false;
    for (; count.ok() && *count > 0; count = response.stream->Read(block)) {
      if (!connection_.socket.Send({block.data(), *count}, limits_.idle_timeout).ok()) return false;
    }
    LogIfFailed(count.status().In("a reply broke off"));
    return Reply("", keep_alive && count.ok());
  }

  Status ReadHead(Parser& parser) {
    const Clock::time_point deadline = Clock::now() + limits_.idle_timeout;
    size_t parsed = 0;
    while (true) {
      const size_t before = inbox_.unread().size();
      // Some clients end a body with a line break that they do not count.
      if (!parser.got_some()) inbox_.Skip(std::min(inbox_.unread().find_first_not_of("\r\n"), before));
      TAMP_TRY(inbox_.Feed(parser));
      parsed += before - inbox_.unread().size();
      if (parsed + (parser.is_header_done() ? 0 : inbox_.unread().size() + 1) > limits_.max_header_bytes) {
        return TooLarge("the request's URL and headers are larger than {}",
                        FormatSize(static_cast<int64_t>(limits_.max_header_bytes)));
      }
      if (parser.is_header_done()) break;
      TAMP_TRY(inbox_.Receive(std::chrono::ceil<Millis>(deadline - Clock::now())));
    }
    // Beast takes a body in any other coding for no body, and would then read it as the next request.
    const std::string coding = Lookup(parser.head.headers, "transfer-encoding").value_or("chunked");
    if (!EqualsIgnoreCase(coding, "chunked")) return Invalid("Transfer-Encoding {} is not supported", Quoted(coding));
    return {};
  }

  Response Handle(const Head& head, Body& body) const {
    Result<Request> request = MakeRequest(head.method, head.target);
    if (!request.ok()) return ErrorResponse(request.status());
    request->headers = head.headers;
    request->peer = connection_.socket.peer_address();
    request->body = &body;
    try {
      return serve_(std::move(*request));
    } catch (const std::exception& error) {
      LogError("{} {} failed: {}", head.method, LoggableTarget(head.target), error.what());
      return ErrorResponse(Internal("unexpected failure: {}", error.what()));
    }
  }

  bool Reply(std::string_view bytes, bool keep_alive) {
    if (!connection_.socket.Send(bytes, limits_.idle_timeout).ok()) return false;
    connection_.idle = true;
    if (!keep_alive) Linger();
    return keep_alive;
  }

  // Closing with bytes unread resets the connection, and a client that is still sending would lose its reply.
  void Linger() {
    connection_.socket.FinishSending();
    do {
      inbox_.Skip(inbox_.unread().size());
    } while (inbox_.Receive(limits_.idle_timeout).ok());
  }

  Connection& connection_;
  const ServerLimits& limits_;
  const std::function<Response(Request)>& serve_;
  Inbox inbox_;
};

}  // namespace

void Converse(Connection& connection, const ServerLimits& limits, const TlsIdentity& tls,
              const std::function<Response(Request)>& serve) {
  try {
    Conversation conversation(connection, limits, serve);
    if (tls && !conversation.ShakeHands(tls)) return;
    while (conversation.AnswerOne()) {
    }
  } catch (const std::exception& error) {
    LogError("an HTTP connection failed: {}", error.what());
  }
}

std::string SerializeClosing(const Response& response) { return Serialize(response, false, true); }

}  // namespace tamp::http
