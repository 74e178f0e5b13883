#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/base/time.h"
#include "common/http/message.h"
#include "common/http/tls.h"

namespace tamp::http {

struct ServerLimits {
  // The request line and the headers together. More gets 431.
  size_t max_header_bytes = size_t{64} << 10;
  // One more closes the oldest connection that has no request running, or gets 429 if all of them have.
  size_t max_connections = 512;
  // For the next request's headers to arrive whole, and for each stall within a body or a reply.
  Millis idle_timeout = std::chrono::seconds(60);
};

// An HTTP/1.1 server. Destroying it closes every connection and waits for the handlers that are running.
class Server {
 public:
  // Binds at once, so that port() is known before anything is served. Port 0 picks a free one.
  static Result<std::unique_ptr<Server>> Listen(const std::string& host, int port, const ServerLimits& limits = {},
                                                TlsIdentity tls = nullptr);
  virtual ~Server() = default;

  virtual int port() const = 0;
  // Starts to accept in the background. `serve` is called from many threads at once.
  virtual void Start(std::function<Response(Request)> serve) = 0;
};

}  // namespace tamp::http
