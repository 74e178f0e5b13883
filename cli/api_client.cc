#include "cli/api_client.h"

#include <algorithm>
#include <array>

#include "cli/security_flags.h"
#include "common/base/json.h"
#include "common/base/log.h"

namespace tamp::cli {
namespace {

constexpr std::array<std::string_view, 2> kTableTypes{"OFFLINE", "REALTIME"};

std::string WithTypeSuffix(std::string_view table, std::string_view type) {
  return fmt::format("{}_{}", WithoutTypeSuffix(table), type);
}

}  // namespace

std::vector<Flag> WithControllerFlags(std::vector<Flag> flags) {
  flags.insert(flags.end(), {{"controller", "URL", "The controller, as a URL or HOST:PORT", "http://127.0.0.1:9000"},
                             {"token", "TOKEN", "For a controller that has tokens. Best given as TAMP_TOKEN"},
                             AuthoritiesFlag()});
  return flags;
}

Result<ApiClient> ApiClient::For(std::string_view address) {
  std::string_view rest = Trim(address);
  std::string scheme = "http";
  if (const size_t end = rest.find("://"); end != std::string_view::npos) {
    scheme = ToLower(rest.substr(0, end));
    rest.remove_prefix(end + 3);
  }
  while (rest.ends_with('/')) rest.remove_suffix(1);
  const std::string_view authority = rest.substr(0, rest.find('/'));
  const size_t colon = authority.ends_with(']') ? std::string_view::npos : authority.rfind(':');
  const int64_t port = colon == std::string_view::npos ? 80 : ParseInteger(authority.substr(colon + 1)).value_or(0);
  // A bare number is a port whose host was left out, though a resolver would take it for an IPv4 address.
  const bool has_host = !authority.substr(0, colon).empty() && !ParseInteger(authority);
  if ((scheme != "http" && scheme != "https") || !has_host || port < 1 || port > 65535 ||
      rest.find_first_of(" ?#@") != std::string_view::npos) {
    return Invalid("{} is not an address: write HOST:PORT or http://HOST:PORT", Quoted(address));
  }
  return ApiClient(fmt::format("{}://{}", scheme, rest));
}

Result<ApiClient> ApiClient::For(const Arguments& arguments) {
  TAMP_ASSIGN(ApiClient client, For(arguments.Text("controller")).In(arguments.Describe("controller")));
  client.token_ = Trim(arguments.Find("token").value_or(""));
  TAMP_ASSIGN(client.authorities_, ReadAuthoritiesFlag(arguments));
  return client;
}

Result<Json> ApiClient::Get(std::string_view path) const { return Send(path, {}); }

Result<Json> ApiClient::Post(std::string_view path, std::string_view json) const {
  return SendJson("POST", path, json);
}

Result<Json> ApiClient::Put(std::string_view path, std::string_view json) const { return SendJson("PUT", path, json); }

Result<Json> ApiClient::Delete(std::string_view path) const { return Send(path, {.method = "DELETE"}); }

Result<Json> ApiClient::SendJson(std::string method, std::string_view path, std::string_view json) const {
  http::StringSource body(json);
  return Send(path, {.method = std::move(method), .headers = {{"Content-Type", "application/json"}}, .body = &body});
}

Result<Json> ApiClient::Send(std::string_view path, http::Call call) const {
  call.url = url_ + std::string(path);
  call.authorities = authorities_;
  if (!token_.empty()) call.headers["Authorization"] = "Bearer " + token_;
  LogDebug("{} {}", call.method, http::LoggableTarget(call.url));
  TAMP_ASSIGN(const http::Response response, http::Send(call));
  TAMP_TRY(http::StatusOfResponse(response));
  if (response.body.empty()) return Json();
  Result<Json> reply = ParseJson(response.body);
  if (!reply.ok()) return Invalid("{} is not a Tamp controller: it replied {}", url_, Quoted(response.body));
  return reply;
}

Result<std::vector<std::string>> ApiClient::ListTables() const {
  std::vector<std::string> tables;
  for (const std::string_view type : kTableTypes) {
    TAMP_ASSIGN(const Json reply, Get("/tables?type=" + ToLower(type)));
    const auto names = reply.find("tables");
    if (names == reply.end()) return Invalid("{} is not a Tamp controller: it lists no tables", url_);
    for (const Json& name : *names) tables.push_back(WithTypeSuffix(ScalarText(name).value_or(""), type));
  }
  std::ranges::sort(tables);
  return tables;
}

Result<std::string> ApiClient::ResolveTable(std::string_view name) const {
  TAMP_ASSIGN(const std::vector<std::string> tables, ListTables());
  return MatchTable(name, tables);
}

Result<Json> ApiClient::ConfigOf(const std::string& table) const {
  TAMP_ASSIGN(const Json by_type, Get("/tables/" + PercentEncode(table)));
  const auto config = by_type.find(table.substr(table.rfind('_') + 1));
  return config == by_type.end() ? Json() : *config;
}

Result<std::string> MatchTable(std::string_view name, const std::vector<std::string>& tables) {
  std::vector<std::string> matches;
  for (const std::string& table : tables) {
    if (table == name) return table;
    if (WithoutTypeSuffix(table) == name) matches.push_back(table);
  }
  if (matches.empty()) return NotFound("table {} does not exist. 'tamp table list' shows those that do.", Quoted(name));
  if (matches.size() > 1) return Invalid("{} names two tables: write {}", Quoted(name), Join(matches, " or "));
  return matches.front();
}

std::string_view WithoutTypeSuffix(std::string_view table) {
  for (const std::string_view type : kTableTypes) {
    if (table.ends_with(fmt::format("_{}", type))) return table.substr(0, table.size() - type.size() - 1);
  }
  return table;
}

}  // namespace tamp::cli
