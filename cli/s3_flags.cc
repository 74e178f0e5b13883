#include "cli/s3_flags.h"

#include <cstdlib>
#include <initializer_list>

#include "common/s3/store.h"

namespace tamp::cli {
namespace {

struct Setting {
  std::string value;
  std::string origin;
};

std::optional<Setting> FromVariables(std::initializer_list<const char*> variables) {
  for (const char* name : variables) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return Setting{value, name};
  }
  return std::nullopt;
}

std::optional<Setting> Find(const Arguments& arguments, const char* flag,
                            std::initializer_list<const char*> variables) {
  const std::optional<std::string> value = arguments.Find(flag);
  return value ? Setting{*value, arguments.Describe(flag)} : FromVariables(variables);
}

}  // namespace

std::vector<Flag> WithS3Flags(std::vector<Flag> flags) {
  flags.insert(flags.end(),
               {{"s3-endpoint", "URL", "An S3 server other than AWS, such as http://minio:9000; or AWS_ENDPOINT_URL"},
                {"s3-region", "NAME", "The bucket's region; or AWS_REGION"},
                {"s3-path-style", "", "Name the bucket in the path, not the host; the default with an endpoint"},
                {"s3-ca-file", "FILE", "The authorities to trust for S3, in place of the system's; or AWS_CA_BUNDLE"},
                {"s3-timeout", "PERIOD", "How long S3 may stay silent during a request", "10s"}});
  return flags;
}

Result<s3::Settings> ReadS3Flags(const Arguments& arguments) {
  s3::Settings settings;
  if (const auto endpoint = Find(arguments, "s3-endpoint", {"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"})) {
    TAMP_ASSIGN(settings.endpoint, s3::CheckEndpoint(endpoint->value).In(endpoint->origin));
  }
  if (const auto region = Find(arguments, "s3-region", {"AWS_REGION", "AWS_DEFAULT_REGION"})) {
    TAMP_TRY(s3::CheckRegion(region->value).In(region->origin));
    settings.region = region->value;
  }
  if (const auto ca_file = Find(arguments, "s3-ca-file", {"AWS_CA_BUNDLE", "SSL_CERT_FILE"})) {
    const Status readable = OpenLocalFile(ca_file->value).status();
    if (!readable.ok()) return Invalid("{}: {}", ca_file->origin, readable.message());
    settings.ca_file = ca_file->value;
  }
  if (arguments.Find("s3-path-style")) settings.path_style = arguments.Switch("s3-path-style");
  TAMP_ASSIGN(settings.timeout, arguments.Period("s3-timeout"));
  if (settings.timeout <= Millis(0) || settings.timeout > std::chrono::hours(1)) {
    return Invalid("{} must be from 1s to 1h", arguments.Describe("s3-timeout"));
  }
  if (const auto folder = FromVariables({"TMPDIR"})) settings.scratch_dir = folder->value;
  return settings;
}

Result<std::shared_ptr<DeepStore>> OpenStore(std::string_view uri, const Result<s3::Settings>& settings) {
  if (s3::IsUri(uri)) TAMP_TRY(settings);
  return s3::OpenStore(uri, settings.ok() ? *settings : s3::Settings());
}

}  // namespace tamp::cli
