#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/json_fwd.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace tamp::http {

// Bytes that arrive in pieces. Reading blocks.
class ByteSource {
 public:
  virtual ~ByteSource() = default;
  // Fills the start of `into` and says how much; 0 is the end. A body that breaks off is an error, never an end.
  virtual Result<size_t> Read(std::span<char> into) = 0;
};

// TooLarge if there are more than `max_bytes`.
Result<std::string> ReadAll(ByteSource& source, size_t max_bytes);

struct Request {
  std::string method;
  std::string target;                                      // The path and query as they were sent.
  std::vector<std::string> path;                           // Its parts, decoded.
  std::vector<std::pair<std::string, std::string>> query;  // Decoded, in order.
  StringMap headers;                                       // Names are in lower case.
  StringMap params;                                        // The route's {placeholders}.
  ByteSource* body = nullptr;  // Never null in a handler. Unread until the handler reads it.

  std::optional<std::string> Query(std::string_view name) const;
  std::vector<std::string> QueryAll(std::string_view name) const;
  // An error names the parameter.
  Result<bool> QueryFlag(std::string_view name, bool fallback) const;
  Result<int64_t> QueryInteger(std::string_view name, int64_t fallback) const;
};

struct Response {
  int status = 200;
  std::string content_type = "application/json";
  std::string body;
};

Response JsonResponse(const Json& body);
Response TextResponse(std::string body);
// {"code": 404, "error": "..."}. Invalid is 400, NotFound 404, Conflict 409, TooLarge 413, Unavailable 503, others 500.
Response ErrorResponse(const Status& error);
// The reverse, for clients: OK for 2xx, or else the reply's own message under the matching code.
Status StatusOfResponse(const Response& response);

}  // namespace tamp::http
