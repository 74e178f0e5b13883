#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/command.h"
#include "common/base/json_fwd.h"
#include "common/http/client.h"

namespace tamp::cli {

// Adds --controller, --token and --tls-ca, for every command that calls one.
std::vector<Flag> WithControllerFlags(std::vector<Flag> flags);

// Calls a controller's REST API. A `path` starts with a slash, may have a query, and is already percent-encoded.
// An error reply comes back as a Status with the controller's own message. Safe from any thread.
class ApiClient {
 public:
  // `address` is a URL or HOST:PORT.
  static Result<ApiClient> For(std::string_view address);
  // Reads those flags.
  static Result<ApiClient> For(const Arguments& arguments);

  // With a scheme, and no slash at the end.
  const std::string& url() const { return url_; }

  Result<Json> Get(std::string_view path) const;
  Result<Json> Post(std::string_view path, std::string_view json = {}) const;
  Result<Json> Put(std::string_view path, std::string_view json) const;
  Result<Json> Delete(std::string_view path) const;
  // For a call that needs more than those give. Its `url` is set from `path`.
  Result<Json> Send(std::string_view path, http::Call call) const;

  // Every table's name, with its type suffix, in order.
  Result<std::vector<std::string>> ListTables() const;
  // The existing table that `name` means, with its suffix: "events" gives "events_OFFLINE".
  Result<std::string> ResolveTable(std::string_view name) const;
  // The stored config of a table that is named with its suffix.
  Result<Json> ConfigOf(const std::string& table) const;

 private:
  explicit ApiClient(std::string url) : url_(std::move(url)) {}

  Result<Json> SendJson(std::string method, std::string_view path, std::string_view json) const;

  std::string url_;
  std::string token_;
  std::string authorities_;
};

// The one of `tables` that `name` means. A name without a suffix is refused if both types of it exist.
Result<std::string> MatchTable(std::string_view name, const std::vector<std::string>& tables);

// "events" for "events_OFFLINE" and for "events_REALTIME".
std::string_view WithoutTypeSuffix(std::string_view table);

}  // namespace tamp::cli
