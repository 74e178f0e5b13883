#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/stream_config.h"

namespace tamp::stream {

// All the settings of a client of the cluster, under librdkafka's names. An error names the key, never its value.
Result<StringMap> ClientSettings(const StreamCluster& cluster);

// The values that are passwords or private keys.
std::vector<std::string> SecretsIn(const StringMap& settings);

}  // namespace tamp::stream
