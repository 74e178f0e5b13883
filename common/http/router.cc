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

Parts PartsOf(std::string_view pattern) { return pattern == "/" ? Parts() : Split(pattern.substr(1), '/'); }

std::string PlaceholderName(const std::string& part) { return part.substr(1, part.size() - 2); }

bool DescribesItsPlaceholders(const Route& route) {
  std::set<std::string> placeholders;
  for (const std::string& part : PartsOf(route.pattern)) {
    if (IsPlaceholder(part)) placeholders.insert(PlaceholderName(part));
  }
  for (const Parameter& parameter : route.parameters) {
    if (parameter.place == Parameter::Place::kPath && placeholders.erase(std::string(parameter.name)) == 0)
      return false;
  }
  return placeholders.empty();
}

}  // namespace

Route::Route(std::string_view method, std::string_view pattern, std::string_view summary,
             std::initializer_list<Parameter> parameters, Content takes, Content gives)
    : method(method), pattern(pattern), summary(summary), parameters(parameters), takes(takes), gives(gives) {
  TAMP_CHECK(pattern.starts_with('/'));
  TAMP_CHECK(!summary.empty());
  TAMP_CHECK(DescribesItsPlaceholders(*this));
}

void Router::Add(Route route, Handler handler) {
  for (const Entry& entry : entries_) {
    TAMP_CHECK(entry.route.method != route.method || entry.route.pattern != route.pattern);
  }
  Parts parts = PartsOf(route.pattern);
  entries_.push_back({std::move(route), std::move(parts), std::move(handler)});
}

void Router::Refuse(Route route) {
  route.gives = Content::kRefusal;
  const std::string_view reason = route.summary;
  Add(std::move(route), [reason](const Request&) { return ErrorResponse(501, reason); });
}

std::vector<const Route*> Router::routes() const {
  std::vector<const Route*> routes;
  routes.reserve(entries_.size());
  for (const Entry& entry : entries_) routes.push_back(&entry.route);
  return routes;
}

const Router::Entry* Router::Best(const Request& request) const {
  const std::string_view method = request.method == "HEAD" ? std::string_view("GET") : request.method;
  const Entry* best = nullptr;
  for (const Entry& entry : entries_) {
    if (entry.route.method != method || !Matches(entry.parts, request.path)) continue;
    if (best == nullptr || IsMoreSpecific(entry.parts, best->parts)) best = &entry;
  }
  return best;
}

const Route* Router::Find(const Request& request) const {
  const Entry* best = Best(request);
  return best == nullptr ? nullptr : &best->route;
}

Response Router::Miss(const Request& request) const {
  std::set<std::string> allowed;
  for (const Entry& entry : entries_) {
    if (Matches(entry.parts, request.path)) allowed.emplace(entry.route.method);
  }
  if (allowed.empty()) return ErrorResponse(NotFound("there is no route {}", QuotedPath(request)));
  const std::string methods = Join({allowed.begin(), allowed.end()}, ", ");
  Response refusal =
      ErrorResponse(405, fmt::format("{} takes {}, not {}", QuotedPath(request), methods, Quoted(request.method)));
  refusal.headers["Allow"] = methods;
  return refusal;
}

Response Router::Dispatch(Request request) const {
  const Entry* best = Best(request);
  if (best == nullptr) return Miss(request);
  for (size_t i = 0; i < best->parts.size(); ++i) {
    if (IsPlaceholder(best->parts[i])) request.params[PlaceholderName(best->parts[i])] = request.path[i];
  }
  StringSource no_body("");
  if (request.body == nullptr) request.body = &no_body;
  return Run(best->handler, request);
}

}  // namespace tamp::http
