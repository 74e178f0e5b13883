#pragma once

#include <future>
#include <memory>
#include <mutex>

#include "common/base/checksum.h"
#include "common/http/router.h"
#include "common/http/server.h"
#include "tests/support/results.h"

namespace tamp::http {

// Something that happens once, for another thread to wait on.
class Event {
 public:
  void Fire() {
    std::call_once(once_, [this] { promise_.set_value(); });
  }
  bool Wait() const { return future_.wait_for(std::chrono::seconds(60)) == std::future_status::ready; }

 private:
  std::once_flag once_;
  std::promise<void> promise_;
  std::shared_future<void> future_ = promise_.get_future();
};

// "<bytes> <checksum>" of all that a source holds.
inline Result<std::string> Digest(ByteSource& source) {
  RunningChecksum checksum;
  std::vector<char> block(50'000);
  for (size_t total = 0;;) {
    TAMP_ASSIGN(const size_t count, source.Read(block));
    if (count == 0) return fmt::format("{} {}", total, checksum.value());
    checksum.Add({block.data(), count});
    total += count;
  }
}

// A real server on a free loopback port.
class LoopbackTest : public testing::Test {
 protected:
  LoopbackTest() {
    router_.Add({"GET", "/hello", "A route", {}}, [](const Request& request) {
      return TextResponse("hello " + request.Query("name").value_or("") +
                          Lookup(request.headers, "x-tag").value_or(""));
    });
    router_.Add({"POST", "/echo", "A route", {}}, [](const Request& request) -> Result<Response> {
      TAMP_ASSIGN(const std::string body, ReadAll(*request.body, 1000));
      return TextResponse(fmt::format("<{}>", body));
    });
    router_.Add({"POST", "/refuse", "A route", {}}, [](const Request&) { return NotFound("no such table"); });
    router_.Add({"POST", "/digest", "A route", {}}, [this](const Request& request) -> Result<Response> {
      entered_.Fire();
      const Result<std::string> digest = Digest(*request.body);
      if (digest.ok()) return TextResponse(*digest);
      body_failed_.Fire();
      return digest.status();
    });
    router_.Add({"POST", "/hold", "A route", {}}, [this](const Request& request) -> Result<Response> {
      entered_.Fire();
      released_.Wait();
      TAMP_ASSIGN(std::string digest, Digest(*request.body));
      return TextResponse(std::move(digest));
    });
    Serve({});
  }
  ~LoopbackTest() override { released_.Fire(); }

  void Serve(const ServerLimits& limits) {
    server_ = test::Must(Server::Listen("127.0.0.1", 0, limits));
    server_->Start([this](Request request) { return router_.Dispatch(std::move(request)); });
  }

  Event entered_;
  Event released_;
  Event body_failed_;
  Router router_;
  std::unique_ptr<Server> server_;
};

}  // namespace tamp::http
