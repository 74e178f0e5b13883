#pragma once

#include <memory>

#include "common/stream/stream.h"

namespace tamp::stream {

// Whether the client settings are known and allowed. An error names the key, and never shows a value. It reads no file.
Status CheckKafkaSettings(const StreamCluster& cluster);

std::shared_ptr<Clusters> MakeKafkaClusters();

}  // namespace tamp::stream
