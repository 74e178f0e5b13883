#pragma once

#include <functional>
#include <string>

#include "common/base/time.h"
#include "common/http/message.h"

namespace tamp::http {

struct Call {
  std::string method = "GET";
  std::string url;             // Whole, and already percent-encoded.
  StringMap headers;           // Those about one connection, such as Host and Content-Length, are replaced.
  ByteSource* body = nullptr;  // Streamed: only a bounded part of it is in memory at a time.
  Millis timeout = std::chrono::seconds(30);  // For each silence, so a long upload that keeps moving is safe.
  // Asked now and then while the call waits. Once it says yes, the call ends as Unavailable.
  std::function<bool()> abandon;
  std::string authorities;  // A PEM file of certificates to trust, beside the system's.
};

// Blocks. Any reply is a success, whatever its status; no reply is Unavailable, naming the address.
// The body is read on the calling thread; if that fails, the call breaks off and returns the body's own error.
// Never retries, follows a redirect or goes through a proxy.
Result<Response> Send(const Call& call);

}  // namespace tamp::http
