#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/http/message.h"

namespace tamp::http {

// An HTTP/1.1 server. Destroying it closes every connection and waits for the handlers that are running.
class Server {
 public:
  // Binds at once, so that port() is known before anything is served. Port 0 picks a free one.
  static Result<std::unique_ptr<Server>> Listen(const std::string& host, int port);
  virtual ~Server() = default;

  virtual int port() const = 0;
  // Starts to accept in the background. `serve` is called from many threads at once.
  virtual void Start(std::function<Response(Request)> serve) = 0;
};

}  // namespace tamp::http
