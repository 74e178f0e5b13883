#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>

#include "common/http/socket.h"
#include "tests/unit/http/loopback.h"

namespace tamp::http {
namespace {

using test::FailsWith;
using test::Must;
using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

constexpr Millis kPatience = std::chrono::seconds(30);
constexpr const char* kHello = "GET /hello?name=a+b HTTP/1.1\r\n\r\n";

// A client that sends exactly the bytes that it is given.
class Peer {
 public:
  explicit Peer(const Server& server) {
    const int descriptor = ::socket(AF_INET, SOCK_STREAM, 0);
    const sockaddr_in address{.sin_family = AF_INET,
                              .sin_port = htons(static_cast<uint16_t>(server.port())),
                              .sin_addr = {htonl(INADDR_LOOPBACK)}};
    TAMP_CHECK(connect(descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
    const int on = 1;
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    fcntl(descriptor, F_SETFL, O_NONBLOCK);
    socket_ = Socket(descriptor);
  }

  const Socket& socket() const { return socket_; }

  Peer& Say(std::string_view bytes) {
    Must(socket_.Send(bytes, kPatience));
    return *this;
  }

  // What arrives until it ends with `end`, or else until the server closes.
  std::string Hear(std::string_view end = {}) {
    std::string heard;
    std::array<char, 4096> block{};
    while (end.empty() || !heard.ends_with(end)) {
      const size_t count = Must(socket_.Receive(block, kPatience));
      if (count == 0) break;
      heard.append(block.data(), count);
    }
    return heard;
  }

 private:
  Socket socket_;
};

class ServerTest : public LoopbackTest {};

TEST_F(ServerTest, AnswersPipelinedRequestsInOrderOnOneConnection) {
  Peer peer(*server_);
  peer.Say(
      "POST /echo HTTP/1.1\r\nContent-Length: 3\r\n\r\none\r\n"
      "POST /refuse HTTP/1.1\r\nContent-Length: 6\r\n\r\nunread"
      "POST /echo HTTP/1.1\r\n\r\n");
  EXPECT_THAT(peer.Hear("<>"), testing::MatchesRegex(".*200 OK.*<one>.*404 Not Found.*200 OK.*<>"));
  EXPECT_THAT(peer.Say("GET /hello HTTP/1.1\r\nX-TAG: 1\r\nx-tag: 2\r\nConnection: close\r\n\r\n").Hear(),
              EndsWith("hello 1, 2"));
}

TEST_F(ServerTest, ReadsAChunkedBodyWhereverItIsCut) {
  const std::string request =
      "POST /echo HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2;x=y\r\nab\r\nA\r\n0123456789\r\n0\r\nT: 1\r\n\r\n";
  Peer peer(*server_);
  Peer other(*server_);
  for (size_t cut = 1; cut < request.size(); ++cut) {
    peer.Say(request.substr(0, cut));
    other.Say(kHello).Hear("hello a b");  // A round trip, in which the server takes the first piece alone.
    ASSERT_THAT(peer.Say(request.substr(cut)).Hear(">"), EndsWith("<ab0123456789>")) << cut;
  }
}

TEST_F(ServerTest, HeadGetsTheHeadersAloneAndHttp10IsClosed) {
  EXPECT_THAT(Peer(*server_).Say("HEAD /hello HTTP/1.0\r\n\r\n").Hear(), EndsWith("Content-Length: 6\r\n\r\n"));
}

TEST_F(ServerTest, InvitesABodyOnlyWhenTheHandlerReadsIt) {
  const std::string rest = " HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n";
  EXPECT_THAT(Peer(*server_).Say("POST /refuse" + rest).Hear(), AllOf(StartsWith("HTTP/1.1 404"), HasSubstr("close")));
  Peer peer(*server_);
  EXPECT_EQ(peer.Say("POST /echo" + rest).Hear("\r\n\r\n"), "HTTP/1.1 100 Continue\r\n\r\n");
  EXPECT_THAT(peer.Say("ok").Hear(">"), EndsWith("<ok>"));
}

TEST_F(ServerTest, MalformedRequestsGetJsonAndTheServerCarriesOn) {
  const std::string post = "POST /echo HTTP/1.1\r\n";
  for (const std::string& request : std::vector<std::string>{
           "\x16\x03\x01 hello",
           "GET /hello\r\n\r\n",
           "GET /a b HTTP/1.1\r\n\r\n",
           "GET /%zz HTTP/1.0\r\n\r\n",
           "GET /hello HTTP/1.1\nHost: a\n\n",
           post + "No colon\r\n\r\n",
           post + "Folded: a\r\n " + std::string(10'000, 'a') + "\r\n\r\n",
           post + "Content-Length: -1\r\n\r\n",
           post + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
           post + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
           post + "Transfer-Encoding: gzip\r\n\r\n",
           post + "Transfer-Encoding: chunked\r\n\r\nxyz\r\n",
           post + "Transfer-Encoding: chunked\r\n\r\n1;" + std::string(100'000, 'x'),
       }) {
    EXPECT_THAT(Peer(*server_).Say(request).Hear(), AllOf(StartsWith("HTTP/1.1 400"), HasSubstr(R"({"code":400,)")))
        << Quoted(request);
  }
  EXPECT_THAT(Peer(*server_).Say(kHello).Hear("a b"), StartsWith("HTTP/1.1 200"));
}

TEST_F(ServerTest, BoundsOneLongHeaderAndManyShortOnes) {
  std::string many = "GET /hello HTTP/1.1\r\n";
  while (many.size() < 100'000) many += "a: b\r\n";
  EXPECT_THAT(Peer(*server_).Say(many).Hear(), StartsWith("HTTP/1.1 431"));
  EXPECT_THAT(Peer(*server_).Say("GET /" + std::string(100'000, 'a')).Hear(), StartsWith("HTTP/1.1 431"));
  EXPECT_THAT(Peer(*server_).Say("GET /hello?" + std::string(60'000, 'a') + " HTTP/1.0\r\n\r\n").Hear(),
              StartsWith("HTTP/1.1 200"));
}

TEST_F(ServerTest, ABodyThatBreaksOffIsAnErrorAndNotAnEnd) {
  for (const char* rest : {"Content-Length: 9\r\n\r\nabc", "Transfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n"}) {
    Peer peer(*server_);
    peer.Say("POST /echo HTTP/1.1\r\n").Say(rest).socket().FinishSending();
    EXPECT_THAT(peer.Hear(), AllOf(StartsWith("HTTP/1.1 400"), HasSubstr("broke off")));
  }
}

TEST_F(ServerTest, AHandlerThatDoesNotReadHoldsTheSenderBack) {
  Peer peer(*server_);
  peer.Say("POST /hold HTTP/1.1\r\nContent-Length: 9000000000\r\n\r\n");
  const std::string megabyte(size_t{1} << 20, 'x');
  int sent = 0;
  while (sent < 200 && peer.socket().Send(megabyte, Millis(200)).ok()) ++sent;
  EXPECT_LT(sent, 200);
}

TEST_F(ServerTest, DropsClientsThatFallSilent) {
  Serve({.idle_timeout = Millis(200)});
  EXPECT_EQ(Peer(*server_).Hear(), "");
  EXPECT_THAT(Peer(*server_).Say("GET /hel").Hear(), StartsWith("HTTP/1.1 408"));
  EXPECT_THAT(Peer(*server_).Say("POST /echo HTTP/1.1\r\nContent-Length: 9\r\n\r\nabc").Hear(), HasSubstr("silent"));
}

TEST_F(ServerTest, AnIdleConnectionMakesRoomButABusyOneDoesNot) {
  Serve({.max_connections = 1});
  Peer idle(*server_);
  Peer busy(*server_);
  EXPECT_EQ(idle.Hear(), "");
  busy.Say("POST /hold HTTP/1.0\r\n\r\n");
  ASSERT_TRUE(entered_.Wait());
  EXPECT_THAT(Peer(*server_).Say(kHello).Hear(), StartsWith("HTTP/1.1 429"));
  released_.Fire();
  EXPECT_THAT(busy.Hear(), StartsWith("HTTP/1.1 200"));
}

TEST_F(ServerTest, StoppingEndsIdleConnectionsAndReadsAndFreesThePort) {
  Serve({.idle_timeout = std::chrono::hours(1)});
  const int port = server_->port();
  EXPECT_THAT(Server::Listen("127.0.0.1", port),
              FailsWith(Code::kConflict, fmt::format("127.0.0.1:{}: the port is already in use", port)));
  Peer idle(*server_);
  Peer stalled(*server_);
  stalled.Say("POST /digest HTTP/1.1\r\nContent-Length: 9\r\n\r\n");
  ASSERT_TRUE(entered_.Wait());
  server_.reset();
  EXPECT_TRUE(body_failed_.Wait());
  EXPECT_EQ(idle.Hear(), "");
  EXPECT_THAT(stalled.Hear(), Not(HasSubstr("200")));
  EXPECT_THAT(Server::Listen("127.0.0.1", port), test::IsOk());
}

}  // namespace
}  // namespace tamp::http
