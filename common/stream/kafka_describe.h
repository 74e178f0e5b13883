#pragma once

#include <span>
#include <string>

#include "common/stream/kafka_pool.h"
#include "common/stream/stream.h"

namespace tamp::stream {

// Cluster::Describe, through the lease's client or a new one.
Result<TopicInfo> DescribeTopic(Lease& lease, const std::string& topic, std::span<const Instant> times, Millis time);

// The layout of a topic that exists. One that the broker does not know is given a moment, as it may just have been
// made.
Result<TopicLayout> AwaitTopic(Lease& lease, const std::string& topic, const Deadline& deadline);

}  // namespace tamp::stream
