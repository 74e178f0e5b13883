#include "common/http/client.h"

#include <netdb.h>

#include <array>
#include <cstring>
#include <thread>

#include "tests/unit/http/loopback.h"

namespace tamp::http {
namespace {

using test::FailsWith;
using test::Must;

constexpr size_t kLarge = (size_t{64} << 20) + 7;

// Bytes that are made as they are read, the same however the reads are cut.
class Generated : public ByteSource {
 public:
  Generated(size_t length, std::optional<uint64_t> declared, Status ending = {})
      : length_(length), declared_(declared), ending_(std::move(ending)) {}

  Result<size_t> Read(std::span<char> into) override {
    constexpr size_t kRun = 100'003;
    const size_t count = std::min({into.size(), length_ - position_, kRun - position_ % kRun});
    if (count == 0) TAMP_TRY(ending_);
    std::memset(into.data(), static_cast<int>(position_ / kRun), count);
    position_ += count;
    return count;
  }
  std::optional<uint64_t> size() const override { return declared_; }
  size_t position() const { return position_; }

 private:
  size_t length_;
  std::optional<uint64_t> declared_;
  Status ending_;
  size_t position_ = 0;
};

class ClientTest : public LoopbackTest {
 protected:
  std::string Url(std::string_view target) const {
    return fmt::format("http://127.0.0.1:{}{}", server_->port(), target);
  }
  Result<Response> Post(std::string_view target, ByteSource&& body, Millis timeout = std::chrono::seconds(30)) const {
    return Send({.method = "POST", .url = Url(target), .body = &body, .timeout = timeout});
  }
};

TEST_F(ClientTest, SendsTheTargetAndHeadersAsGiven) {
  const Response reply =
      Must(Send({.url = Url(R"(/hello?name=%26%2B{"é"})"), .headers = {{"X-Tag", "!"}, {"content-length", "5"}}}));
  EXPECT_EQ(reply.status, 200);
  EXPECT_EQ(reply.content_type, "text/plain; charset=utf-8");
  EXPECT_EQ(reply.body, R"(hello &+{"é"}!)");
  EXPECT_EQ(Must(Send({.method = "HEAD", .url = Url("/hello")})).body, "");
  EXPECT_EQ(Must(Send({.method = "POST", .url = Url("/echo")})).body, "<>");
  EXPECT_EQ(Must(Post("/echo", StringSource(""))).body, "<>");
  EXPECT_EQ(Must(Post("/echo", Generated(0, std::nullopt))).body, "<>");
  EXPECT_EQ(Must(Send({.url = Url("/nothing")})).status, 404);
}

TEST_F(ClientTest, UploadsALargeBodyOfKnownOrUnknownSize) {
  Generated same(kLarge, kLarge);
  const std::string expected = Must(Digest(same));
  EXPECT_EQ(Must(Post("/digest", Generated(kLarge, kLarge))).body, expected);
  EXPECT_EQ(Must(Post("/digest", Generated(kLarge, std::nullopt))).body, expected);
}

TEST_F(ClientTest, ReadsNoFurtherAheadThanTheServerTakes) {
  Generated huge(size_t{50} << 30, size_t{50} << 30);
  EXPECT_THAT(Send({.method = "POST", .url = Url("/hold"), .body = &huge, .timeout = Millis(500)}),
              FailsWith(Code::kUnavailable, "silent"));
  EXPECT_LT(huge.position(), kLarge);
}

TEST_F(ClientTest, AReplyThatComesBeforeTheBodyIsReadIsStillReported) {
  EXPECT_THAT(StatusOfResponse(Must(Post("/refuse", Generated(kLarge, kLarge)))),
              FailsWith(Code::kNotFound, "no such table"));
  EXPECT_EQ(Must(Post("/echo", Generated(kLarge, std::nullopt))).status, 413);
}

TEST_F(ClientTest, AFailingSourceNeverLooksLikeAWholeBody) {
  EXPECT_THAT(Post("/digest", Generated(500'000, std::nullopt, IoError("bad disk"))), FailsWith(Code::kIo, "bad disk"));
  EXPECT_TRUE(body_failed_.Wait());
}

TEST_F(ClientTest, ASourceShorterThanItsSizeIsAnError) {
  EXPECT_FALSE(Post("/digest", Generated(500'000, 600'000)).ok());
  EXPECT_TRUE(body_failed_.Wait());
}

TEST_F(ClientTest, StalledSourcesHoldUpNoOtherCall) {
  struct Stalled : ByteSource {
    Result<size_t> Read(std::span<char> /*into*/) override {
      reading.Fire();
      resumed.Wait();
      return size_t{0};
    }
    Event reading;
    Event resumed;
  };
  std::array<Stalled, 6> sources;
  std::vector<std::jthread> callers;
  for (Stalled& source : sources) {
    callers.emplace_back([&] { EXPECT_TRUE(Send({.method = "POST", .url = Url("/echo"), .body = &source}).ok()); });
    ASSERT_TRUE(source.reading.Wait());
  }
  EXPECT_EQ(Must(Send({.url = Url("/hello")})).status, 200);
  for (Stalled& source : sources) source.resumed.Fire();
}

TEST_F(ClientTest, NoReplyNamesTheAddress) {
  const std::string origin = Url("");
  server_.reset();
  EXPECT_THAT(Send({.url = origin + "/hello"}), FailsWith(Code::kUnavailable, origin + ": cannot connect"));
  Generated body(kLarge, kLarge);
  EXPECT_THAT(Send({.method = "POST", .url = origin, .body = &body}), FailsWith(Code::kUnavailable, origin));
}

TEST_F(ClientTest, RefusesWhatCannotBeSent) {
  EXPECT_THAT(Send({.url = "not a url"}), FailsWith(Code::kInvalid, "not a url"));
  EXPECT_THAT(Send({.url = Url("/hello"), .headers = {{"X-Tag", "a\r\nb: c"}}}), FailsWith(Code::kInvalid, "X-Tag"));
}

TEST_F(ClientTest, CallsAnIpv6Address) {
  const auto server = Server::Listen("::1", 0);
  const addrinfo hints{.ai_flags = AI_ADDRCONFIG};
  addrinfo* found = nullptr;
  if (!server.ok() || getaddrinfo("::1", nullptr, &hints, &found) != 0) GTEST_SKIP() << "this host has no IPv6";
  freeaddrinfo(found);
  (*server)->Start([](const Request& request) { return TextResponse(request.headers.at("host")); });
  const std::string address = fmt::format("[::1]:{}", (*server)->port());
  EXPECT_EQ(Must(Send({.url = "http://" + address + "/"})).body, address);
}

TEST_F(ClientTest, IgnoresProxyVariables) {
  const auto proxy = Must(Server::Listen("127.0.0.1", 0));
  proxy->Start([](const Request&) { return TextResponse("proxy"); });
  setenv("http_proxy", fmt::format("http://127.0.0.1:{}", proxy->port()).c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
  EXPECT_EQ(Must(Send({.url = Url("/hello")})).body, "hello ");
  unsetenv("http_proxy");  // NOLINT(concurrency-mt-unsafe)
}

}  // namespace
}  // namespace tamp::http
