#include "common/http/router.h"

#include <algorithm>
#include <exception>
#include <set>

#include "common/base/log.h"

namespace tamp::http {
namespace {

using Parts = std::vector<std::string>;

bool IsPlaceholder(const std::string& part) { return part.starts_with('{'); }

bool Matches(const Parts& pattern, const Parts& path) {
  return std::ranges::equal(pattern, path, [](const std::string& wanted, const std::string& part) {
    return IsPlaceholder(wanted) ? !part.empty() : wanted == part;
  });
}

bool IsMoreSpecific(const Parts& a, const Parts& b) {
  return std::ranges::lexicographical_compare(a, b, {}, IsPlaceholder, IsPlaceholder);
}

std::string QuotedPath(const Request& request) { return Quoted("/" + Join(request.path, "/")); }

Response Run(const Handler& handler, const Request& request) {
  try {
    Result<Response> response = handler(request);
    return response.ok() ? std::move(*response) : ErrorResponse(response.status());
  } catch (const std::exception& error) {
    LogError("{} {} failed: {}", request.method, QuotedPath(request), error.what());
    return ErrorResponse(Internal("unexpected failure: {}", error.what()));
  }
}

}  // namespace

void Router::Add(std::string method, std::string_view pattern, Handler handler) {
  TAMP_CHECK(pattern.starts_with('/'));
  routes_.push_back({std::move(method), pattern == "/" ? Parts() : Split(pattern.substr(1), '/'), std::move(handler)});
}

Response Router::Dispatch(Request request) const {
  const Route* best = nullptr;
  std::set<std::string> allowed;
  for (const Route& route : routes_) {
    if (!Matches(route.parts, request.path)) continue;
    allowed.insert(route.method);
    const bool serves = route.method == request.method || (route.method == "GET" && request.method == "HEAD");
    if (serves && (best == nullptr || IsMoreSpecific(route.parts, best->parts))) best = &route;
  }
  if (allowed.empty()) return ErrorResponse(NotFound("there is no route {}", QuotedPath(request)));
  if (best == nullptr) {
    const std::string methods = Join({allowed.begin(), allowed.end()}, ", ");
    Response refusal =
        ErrorResponse(405, fmt::format("{} takes {}, not {}", QuotedPath(request), methods, Quoted(request.method)));
    refusal.headers["Allow"] = methods;
    return refusal;
  }
  for (size_t i = 0; i < best->parts.size(); ++i) {
    const std::string& part = best->parts[i];
    if (IsPlaceholder(part)) request.params[part.substr(1, part.size() - 2)] = request.path[i];
  }
  StringSource no_body("");
  if (request.body == nullptr) request.body = &no_body;
  return Run(best->handler, request);
}

}  // namespace tamp::http
