#include "common/http/access.h"

#include <arpa/inet.h>

#include <algorithm>

namespace tamp::http {
namespace {

// Of HOST, HOST:PORT or [ADDRESS]:PORT. Under TLS, cpprestsdk leaves out the brackets.
std::string_view HostIn(std::string_view authority) {
  if (authority.starts_with('[')) return authority.substr(1, authority.find(']') - 1);
  return authority.substr(0, authority.rfind(':'));
}

bool IsIpAddress(const std::string& host) {
  in6_addr parsed{};
  return inet_pton(AF_INET, host.c_str(), &parsed) == 1 || inet_pton(AF_INET6, host.c_str(), &parsed) == 1;
}

// A site that points its own name at this server reaches it as its own origin, but has to send that name.
bool IsOwnHost(const AccessRules& rules, std::string_view authority) {
  const std::string host(HostIn(authority));
  const auto is_it = [&](std::string_view name) { return EqualsIgnoreCase(name, host); };
  return is_it("localhost") || IsIpAddress(host) || std::ranges::any_of(rules.own_hosts, is_it);
}

// A browser says where a request comes from, and no page can alter that. Other clients say nothing.
bool IsFromAnotherOrigin(const Request& request) {
  if (const auto site = Lookup(request.headers, "sec-fetch-site")) return site != "same-origin" && site != "none";
  const std::optional<std::string> origin = Lookup(request.headers, "origin");
  if (!origin) return false;
  const std::string host = Lookup(request.headers, "host").value_or("");
  return !EqualsIgnoreCase(*origin, "http://" + host) && !EqualsIgnoreCase(*origin, "https://" + host);
}

std::optional<Response> RefusalByToken(const Tokens& tokens, const Request& request, Role needed) {
  const std::optional<std::string> offered = Lookup(request.headers, "authorization");
  const Role role = tokens.RoleOf(offered.value_or(""));
  if (role >= needed) return std::nullopt;
  if (role != Role::kNone)
    return ErrorResponse(403, "this token may only read metadata, and the route needs an admin token");
  Response challenge =
      ErrorResponse(401, offered ? "the token is not valid"
                                 : "a token is required: send Authorization: Bearer TOKEN, or use --token");
  // Offered Basic, a browser would put its own dialog over the console's sign-in.
  challenge.headers["WWW-Authenticate"] = request.headers.contains("x-requested-with")
                                              ? R"(Bearer realm="Tamp")"
                                              : R"(Basic realm="Tamp", Bearer realm="Tamp")";
  return challenge;
}

}  // namespace

std::optional<Response> Refusal(const AccessRules& rules, const Request& request, Role needed) {
  // With tokens too, since a browser sends a password that it has been given with any page's requests.
  if (needed == Role::kAdmin && IsFromAnotherOrigin(request)) {
    return ErrorResponse(403, "a page of another origin may not change anything");
  }
  if (rules.tokens) return RefusalByToken(*rules.tokens, request, needed);
  const std::optional<std::string> host = Lookup(request.headers, "host");
  if (needed != Role::kAdmin || !host || IsOwnHost(rules, *host)) return std::nullopt;
  return ErrorResponse(403,
                       fmt::format("this server does not go by the name {}: add it to --allowed-hosts, or use tokens",
                                   Quoted(HostIn(*host))));
}

}  // namespace tamp::http
