#include "common/s3/settings.h"

#include <algorithm>
#include <cctype>
#include <vector>

#include "common/base/text.h"
#include "common/deepstore/paths.h"
#include "common/http/web_url.h"

namespace tamp::s3 {
namespace {

bool IsName(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_';
  });
}

}  // namespace

Result<Address> ParseUri(std::string_view uri) {
  TAMP_CHECK(IsUri(uri));
  std::string_view rest = uri.substr(kScheme.size());
  if (rest.ends_with('/')) rest.remove_suffix(1);
  const size_t slash = std::min(rest.find('/'), rest.size());
  Address address{std::string(rest.substr(0, slash)), std::string(rest.substr(std::min(slash + 1, rest.size())))};
  // The URI is not repeated, as it may hold a secret.
  if (!IsName(address.bucket)) {
    return Invalid("an S3 URI is s3://BUCKET/KEY, with no credentials, host or port in it");
  }
  if (slash < rest.size() && !CheckStorePath(address.key).ok()) {
    return Invalid("{} has a part that is empty, '.' or '..'", Quoted(uri));
  }
  return address;
}

Result<std::string> CheckEndpoint(std::string_view url) {
  TAMP_ASSIGN(const http::WebUrl parsed, http::ParseWebUrl(url));
  if (parsed.target.size() > 1) return Invalid("an endpoint is http(s)://HOST[:PORT], with no bucket or path");
  return (parsed.tls ? "https://" : "http://") + parsed.authority;
}

Status CheckRegion(std::string_view region) {
  return IsName(region) ? Status() : Invalid("{} is not a region, such as eu-west-1", Quoted(region));
}

std::string Announce(const std::string& uri, const Settings& settings) {
  std::vector<std::string> query;
  if (!settings.endpoint.empty()) query.push_back("endpoint=" + PercentEncode(settings.endpoint));
  if (!settings.region.empty()) query.push_back("region=" + PercentEncode(settings.region));
  if (settings.path_style) query.push_back(fmt::format("pathStyle={}", *settings.path_style));
  return IsUri(uri) && !query.empty() ? uri + "?" + Join(query, "&") : uri;
}

Result<std::string> AdoptAnnounced(std::string_view announced, Settings& settings) {
  const size_t mark = announced.find('?');
  if (!IsUri(announced) || mark == std::string_view::npos) return std::string(announced);
  for (const std::string& pair : Split(announced.substr(mark + 1), '&')) {
    const std::vector<std::string> sides = Split(pair, '=');
    const std::optional<std::string> value = sides.size() == 2 ? PercentDecode(sides[1]) : std::nullopt;
    if (!value) return Invalid("the leader's deep store has the malformed setting {}", Quoted(pair));
    if (sides[0] == "endpoint" && settings.endpoint.empty()) {
      TAMP_ASSIGN(settings.endpoint, CheckEndpoint(*value));
    }
    if (sides[0] == "region" && settings.region.empty()) settings.region = *value;
    if (sides[0] == "pathStyle" && !settings.path_style) settings.path_style = ParseBoolean(*value);
  }
  return std::string(announced.substr(0, mark));
}

}  // namespace tamp::s3
