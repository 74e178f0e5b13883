#include "common/http/web_url.h"

#include <algorithm>
#include <cctype>

#include "common/base/text.h"

namespace tamp::http {
namespace {

bool IsMadeOf(std::string_view text, std::string_view punctuation) {
  return !text.empty() && std::ranges::all_of(text, [&](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || punctuation.find(c) != std::string_view::npos;
  });
}

Status SplitAuthority(WebUrl& url) {
  const std::string& text = url.authority;
  if (text.find('@') != std::string::npos) return Invalid("it holds a user name or password");
  const bool bracketed = text.starts_with('[') && text.find(']') != std::string::npos;
  const size_t host_end = bracketed ? text.find(']') + 1 : std::min(text.find(':'), text.size());
  url.host = bracketed ? text.substr(1, host_end - 2) : text.substr(0, host_end);
  if (!IsMadeOf(url.host, bracketed ? ":." : "-._")) return Invalid("it has no valid host");
  if (host_end == text.size()) {
    url.port = url.tls ? "443" : "80";
    return {};
  }
  url.port = text.substr(host_end + 1);
  const int64_t port = IsMadeOf(url.port, "") ? ParseInteger(url.port).value_or(0) : 0;
  return text[host_end] == ':' && port >= 1 && port <= 65535 ? Status() : Invalid("its port is not from 1 to 65535");
}

}  // namespace

Result<WebUrl> ParseWebUrl(std::string_view text) {
  const size_t scheme_end = text.find("://");
  const std::string scheme = scheme_end == std::string_view::npos ? "" : ToLower(text.substr(0, scheme_end));
  if (scheme != "http" && scheme != "https") return Invalid("it does not start with http:// or https://");
  if (!std::ranges::all_of(text, [](char c) { return c > ' ' && c < '\x7f'; })) {
    return Invalid("it holds a space or another character that has to be percent-encoded");
  }
  std::string_view rest = text.substr(scheme_end + 3);
  rest = rest.substr(0, rest.find('#'));
  const size_t path = std::min(rest.find_first_of("/?"), rest.size());
  WebUrl url{.tls = scheme == "https",
             .authority = std::string(rest.substr(0, path)),
             .target = std::string(rest.substr(path))};
  if (!url.target.starts_with('/')) url.target.insert(0, "/");
  TAMP_TRY(SplitAuthority(url));
  return url;
}

}  // namespace tamp::http
