#pragma once

#include <atomic>
#include <functional>

#include "common/http/server.h"
#include "common/http/socket.h"

namespace tamp::http {

// One client of a server.
struct Connection {
  Socket socket;
  // True while no request is running. The thread that turns it false decides what comes next: the connection's own
  // to run a request, or the server's to close it and make room.
  std::atomic<bool> idle = true;
};

// Answers requests until the client leaves, falls silent or breaks the protocol.
void Converse(Connection& connection, const ServerLimits& limits, const TlsIdentity& tls,
              const std::function<Response(Request)>& serve);

// The bytes of a last reply on a connection.
std::string SerializeClosing(const Response& response);

}  // namespace tamp::http
