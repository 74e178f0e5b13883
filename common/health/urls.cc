#include "common/base/text.h"
#include "common/health/providers.h"
#include "common/http/status_check.h"

namespace tamp::health {
namespace {

// The error that refuses a password must not spread it. A comma in one puts its end in a later piece of the list.
std::string WithoutCredentials(std::string_view url, std::string_view rest_of_list) {
  const size_t at = url.rfind('@');
  const bool cut = rest_of_list.substr(0, rest_of_list.find("://")).find('@') != std::string_view::npos;
  if (at == std::string_view::npos && !cut) return std::string(url);
  const size_t scheme_end = url.find("://");
  return fmt::format("{}***{}", url.substr(0, scheme_end < at ? scheme_end + 3 : 0), cut ? "" : url.substr(at));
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
    if (problem.ok()) continue;
    const std::string shown = WithoutCredentials(url, list.substr(list.rfind(url) + url.size()));
    return Invalid("{} cannot be polled: {}", Quoted(shown), problem.message());
  }
  return std::set(urls.begin(), urls.end());
}

}  // namespace tamp::health
