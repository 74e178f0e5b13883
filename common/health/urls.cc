#include "common/base/text.h"
#include "common/health/providers.h"
#include "common/http/status_check.h"

namespace tamp::health {
namespace {

// The error that refuses a password must not spread it.
std::string WithoutCredentials(std::string_view url) {
  const size_t at = url.rfind('@');
  if (at == std::string_view::npos) return std::string(url);
  const size_t scheme_end = url.find("://");
  return fmt::format("{}***{}", url.substr(0, scheme_end < at ? scheme_end + 3 : 0), url.substr(at));
}

}  // namespace

Status CheckUrl(const std::string& url, Millis deadline) {
  const Result<http::WebUrl> parsed = http::ParseWebUrl(url);
  if (!parsed.ok()) return Unavailable("{}", parsed.status().message());
  TAMP_ASSIGN(const int status, http::GetStatus(*parsed, deadline));
  return status / 100 == 2 ? Status() : Unavailable("it replied with status {}", status);
}

Result<std::set<std::string>> ParseHealthUrls(std::string_view list) {
  const std::vector<std::string> urls = SplitCommaList(list);
  for (const std::string& url : urls) {
    const Status problem = http::ParseWebUrl(url).status();
    if (!problem.ok()) return Invalid("{} cannot be polled: {}", Quoted(WithoutCredentials(url)), problem.message());
  }
  return std::set(urls.begin(), urls.end());
}

}  // namespace tamp::health
