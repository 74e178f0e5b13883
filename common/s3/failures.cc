#include "common/s3/failures.h"

#include <algorithm>
#include <initializer_list>
#include <string>

#include "common/base/text.h"

namespace tamp::s3 {
namespace {

constexpr std::string_view kOutage = "S3 is unavailable at ";
constexpr std::string_view kTimedOut = "curlCode: 28,";
constexpr std::string_view kNotTls = "wrong version number";
constexpr size_t kMaxCauseBytes = 300;

bool Mentions(std::string_view text, std::initializer_list<std::string_view> signs) {
  return std::ranges::any_of(signs, [&](std::string_view sign) { return text.find(sign) != std::string_view::npos; });
}

bool IsDistrusted(std::string_view text) { return Mentions(text, {"curlCode: 60,", "curlCode: 77,"}); }

std::string_view Before(std::string_view text, std::string_view mark) { return text.substr(0, text.find(mark)); }

std::string_view After(std::string_view text, std::string_view mark) {
  const size_t found = text.find(mark);
  return found == std::string_view::npos ? text : text.substr(found + mark.size());
}

// Without what differs from one request to the next, so that a log can tell that the error is the same.
std::string Cause(std::string_view error) {
  std::string_view detail = Before(After(error, " operation: "), " (Request ID");
  if (Mentions(detail, {kTimedOut})) return "it does not answer";
  if (Mentions(detail, {"curlCode: 7,"})) detail = Before(detail, "; Details");
  detail = Trim(Prefix(detail, kMaxCauseBytes));
  if (detail.starts_with("curlCode")) return Printable(After(detail, ", "));
  const std::string_view name = Before(error, " during ");
  if (name.size() == error.size()) return Printable(detail);
  return Printable(detail.starts_with("No response body") ? std::string(name) : fmt::format("{}: {}", name, detail));
}

std::string_view Advice(std::string_view error) {
  if (IsDistrusted(error)) return "; name the authority that signed its certificate with --s3-ca-file";
  if (Mentions(error, {kNotTls})) return "; the endpoint may serve http, not https";
  if (Mentions(error, {"status 301", "PermanentRedirect", "AuthorizationHeaderMalformed"}))
    return "; check --s3-region";
  if (Mentions(error, {"ACCESS_DENIED", "SIGNATURE_DOES_NOT_MATCH", "INVALID_ACCESS_KEY_ID", "ExpiredToken"})) {
    return "; check the AWS credentials, and their rights to the bucket";
  }
  return {};
}

}  // namespace

Status Explain(std::string_view arrow_message, std::string_view action, std::string_view server) {
  // What comes before this quotes the key, which could hold any of the signs.
  const std::string_view error = arrow_message.substr(
      Mentions(arrow_message, {"AWS Error "}) ? arrow_message.rfind("AWS Error ") + sizeof "AWS Error" : 0);
  if (error.starts_with("NO_SUCH_KEY")) return NotFound("cannot {}: there is no such object", action);
  const std::string_view advice = Advice(error);
  const bool passing =
      Mentions(Before(error, " during "), {"NETWORK_CONNECTION", "INTERNAL_FAILURE", "SERVICE_UNAVAILABLE", "SLOW_DOWN",
                                           "THROTTLING", "REQUEST_TIMEOUT", "status 5", "status 429"});
  if (passing && advice.empty()) return IoError("{}{}: {}", kOutage, server, Cause(error));
  return IoError("cannot {} at {}: {}{}", action, server, Cause(error), advice);
}

bool IsOutage(const Status& error) { return error.code() == Code::kIo && Mentions(error.message(), {kOutage}); }

std::optional<Millis> RetryDelay(std::string_view sdk_message, int64_t retries_so_far) {
  constexpr int64_t kRetries = 4;
  constexpr Millis kFirstDelay{50};
  if (IsDistrusted(sdk_message) || Mentions(sdk_message, {kNotTls})) return std::nullopt;
  // One that has timed out has waited long already.
  if (retries_so_far >= (Mentions(sdk_message, {kTimedOut}) ? 1 : kRetries)) return std::nullopt;
  return kFirstDelay * (1 << retries_so_far);
}

}  // namespace tamp::s3
