#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/status.h"
#include "common/base/time.h"

namespace tamp::s3 {

// How to reach S3. Credentials are no part of it: they come from the standard chain.
struct Settings {
  std::string endpoint;            // http(s)://host[:port]. Empty for AWS.
  std::string region;              // Empty for the AWS profile's, or else us-east-1.
  std::optional<bool> path_style;  // By default, only with an endpoint.
  std::string ca_file;             // Empty for the system's.
  Millis timeout = std::chrono::seconds(10);
  std::string scratch_dir = "/tmp";         // Where parts wait for their upload.
  int64_t memory_bytes = int64_t{1} << 30;  // Of the whole process, which bounds the uploads that run at once.
};

struct Address {
  std::string bucket;
  std::string key;  // With no '/' at its end. Empty for the whole bucket.
};

inline constexpr std::string_view kScheme = "s3://";

inline bool IsUri(std::string_view text) { return text.starts_with(kScheme); }
// The key is taken as it stands, with no percent-decoding.
Result<Address> ParseUri(std::string_view uri);

// Gives it with no '/' at its end.
Result<std::string> CheckEndpoint(std::string_view url);
Status CheckRegion(std::string_view region);

// A deep store as the leader names it to minions: an S3 one with the endpoint, region and path style as its query.
std::string Announce(const std::string& uri, const Settings& settings);
// Gives the plain URI, and fills in those of the settings that are not set.
Result<std::string> AdoptAnnounced(std::string_view announced, Settings& settings);

}  // namespace tamp::s3
