#pragma once

#include <string>

#include "common/base/time.h"
#include "common/http/message.h"

namespace tamp::http {

struct Call {
  std::string method = "GET";
  std::string url;  // Whole, and already percent-encoded.
  StringMap headers;
  ByteSource* body = nullptr;  // Streamed: only a bounded part of it is in memory at a time.
  Millis timeout = std::chrono::seconds(30);
};

// Blocks. Any reply is a success, whatever its status; no reply is Unavailable, naming the address.
Result<Response> Send(const Call& call);

}  // namespace tamp::http
