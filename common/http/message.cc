#include "common/http/message.h"

#include <algorithm>

#include "common/base/json.h"

namespace tamp::http {
namespace {

Result<std::string> Decode(std::string_view text) {
  std::optional<std::string> decoded = PercentDecode(text);
  if (!decoded) return Invalid("{} in the URL has a bad escape: write a percent sign as %25", Quoted(text));
  return std::move(*decoded);
}

Status ReadQuery(std::string query, Request& request) {
  std::ranges::replace(query, '+', ' ');
  for (const std::string& pair : Split(query, '&')) {
    if (pair.empty()) continue;
    const size_t equals = pair.find('=');
    TAMP_ASSIGN(std::string name, Decode(pair.substr(0, equals)));
    TAMP_ASSIGN(std::string value, Decode(equals == std::string::npos ? "" : pair.substr(equals + 1)));
    request.query.emplace_back(std::move(name), std::move(value));
  }
  return {};
}

int HttpStatusOf(Code code) {
  switch (code) {
    case Code::kInvalid:
      return 400;
    case Code::kNotFound:
      return 404;
    case Code::kConflict:
      return 409;
    case Code::kTooLarge:
      return 413;
    case Code::kUnavailable:
      return 503;
    default:
      return 500;
  }
}

Code CodeOf(int status) {
  switch (status) {
    case 404:
      return Code::kNotFound;
    case 409:
      return Code::kConflict;
    case 413:
      return Code::kTooLarge;
    case 429:
    // A gateway in front of a server that is down says 502 or 504.
    case 502:
    case 503:
    case 504:
      return Code::kUnavailable;
    default:
      return status >= 400 && status < 500 ? Code::kInvalid : Code::kInternal;
  }
}

}  // namespace

Result<size_t> StringSource::Read(std::span<char> into) {
  const size_t count = rest_.copy(into.data(), into.size());
  rest_.remove_prefix(count);
  return count;
}

Result<std::string> ReadAll(ByteSource& source, size_t max_bytes) {
  const auto too_large = [&] {
    return TooLarge("the body is larger than {}", FormatSize(static_cast<int64_t>(max_bytes)));
  };
  if (source.size().value_or(0) > max_bytes) return too_large();
  std::string text;
  std::vector<char> block(size_t{16} << 10);
  while (true) {
    TAMP_ASSIGN(const size_t count, source.Read(block));
    if (count == 0) return text;
    if (count > max_bytes - text.size()) return too_large();
    text.append(block.data(), count);
  }
}

std::optional<std::string> Request::Query(std::string_view name) const {
  for (const auto& [key, value] : query) {
    if (key == name) return value;
  }
  return std::nullopt;
}

std::vector<std::string> Request::QueryAll(std::string_view name) const {
  std::vector<std::string> values;
  for (const auto& [key, value] : query) {
    if (key == name) values.push_back(value);
  }
  return values;
}

Result<bool> Request::QueryFlag(std::string_view name, bool fallback) const {
  const std::optional<std::string> text = Query(name);
  if (!text) return fallback;
  const std::optional<bool> value = ParseBoolean(*text);
  if (!value) return Invalid("parameter {} must be true or false, not {}", name, Quoted(*text));
  for (const std::string& other : QueryAll(name)) {
    if (ParseBoolean(other) != value) return Invalid("parameter {} is given twice, with different values", name);
  }
  return *value;
}

Result<int64_t> Request::QueryInteger(std::string_view name, int64_t fallback) const {
  const std::optional<std::string> text = Query(name);
  if (!text) return fallback;
  const std::optional<int64_t> value = ParseInteger(*text);
  if (!value) return Invalid("parameter {} must be a whole number, not {}", name, Quoted(*text));
  return *value;
}

Result<Request> MakeRequest(std::string method, std::string_view target) {
  // A proxy may send the whole URL.
  if (target.starts_with("http://") || target.starts_with("https://")) {
    const size_t path = target.find('/', target.find("//") + 2);
    target = path == std::string_view::npos ? "/" : target.substr(path);
  }
  if (!target.starts_with('/')) return Invalid("{} is not a path", Quoted(target));
  Request request{.method = std::move(method), .target = std::string(target)};
  const size_t question = target.find('?');
  if (question != std::string_view::npos) TAMP_TRY(ReadQuery(std::string(target.substr(question + 1)), request));

  for (const std::string& part : Split(target.substr(0, question).substr(1), '/')) {
    TAMP_ASSIGN(std::string decoded, Decode(part));
    request.path.push_back(std::move(decoded));
  }
  // A slash at the end is ignored, but not by DELETE: /segments/t/$NAME with no NAME must not mean every segment.
  if (request.path.back().empty() && request.method != "DELETE") request.path.pop_back();
  return request;
}

std::string_view LoggableTarget(std::string_view target) { return Prefix(target.substr(0, target.find('?')), 500); }

Response JsonResponse(const Json& body) { return {.body = DumpJson(body)}; }

Response TextResponse(std::string body) {
  return {.content_type = "text/plain; charset=utf-8", .body = std::move(body)};
}

Response ErrorResponse(const Status& error) { return ErrorResponse(HttpStatusOf(error.code()), error.message()); }

Response ErrorResponse(int status, std::string_view message) {
  return {.status = status, .body = DumpJson({{"code", status}, {"error", message}})};
}

Status StatusOfResponse(const Response& response) {
  if (response.status >= 200 && response.status < 300) return {};
  const Code code = CodeOf(response.status);
  if (const Result<Json> body = ParseJsonObject(response.body); body.ok()) {
    const auto error = body->find("error");
    if (error != body->end() && error->is_string()) return {code, error->get<std::string>()};
  }
  const std::string_view text = Trim(response.body);
  return {code, fmt::format("HTTP status {}{}", response.status, text.empty() ? "" : ": " + Quoted(text))};
}

}  // namespace tamp::http
