#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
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
  // How many bytes there are in all, where that is known before they are read.
  virtual std::optional<uint64_t> size() const { return std::nullopt; }
};

// Reads text that outlives it.
class StringSource : public ByteSource {
 public:
  explicit StringSource(std::string_view text) : rest_(text), size_(text.size()) {}

  Result<size_t> Read(std::span<char> into) override;
  std::optional<uint64_t> size() const override { return size_; }

 private:
  std::string_view rest_;
  uint64_t size_;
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
  std::string peer;                                        // The address of whoever sent it.
  ByteSource* body = nullptr;  // Never null in a handler. Unread until the handler reads it.

  std::optional<std::string> Query(std::string_view name) const;
  std::vector<std::string> QueryAll(std::string_view name) const;
  // An error names the parameter.
  Result<bool> QueryFlag(std::string_view name, bool fallback) const;
  Result<int64_t> QueryInteger(std::string_view name, int64_t fallback) const;
};

// A request with its `path` and `query` read from `target`, and no headers or body yet.
Result<Request> MakeRequest(std::string method, std::string_view target);

// Without its query, which may hold a secret.
std::string_view LoggableTarget(std::string_view target);

struct Response {
  int status = 200;
  std::string content_type = "application/json";
  std::string body;
  StringMap headers;  // Others that a server should send. A client's Send leaves this empty.
  // In place of `body`, for a server to send piece by piece. It has to know its size. An error closes the connection.
  std::shared_ptr<ByteSource> stream;
};

Response JsonResponse(const Json& body);
Response TextResponse(std::string body);
// {"code": 404, "error": "..."}. Invalid is 400, NotFound 404, Conflict 409, TooLarge 413, Unavailable 503, others 500.
Response ErrorResponse(const Status& error);
Response ErrorResponse(int status, std::string_view message);
// The reverse, for clients: OK for 2xx, or else the reply's own message under the matching code.
Status StatusOfResponse(const Response& response);

}  // namespace tamp::http
