#pragma once

#include <memory>
#include <string>

#include "common/stream/kafka_pool.h"
#include "common/stream/stream.h"

namespace tamp::stream {

// A client's settings, made into those of a producer.
StringMap ForProducer(StringMap settings, const StreamCluster& cluster);

// The lease holds a producer. So long a `patience` with no message acknowledged is an outage.
Result<std::unique_ptr<Writer>> StartWriter(Lease lease, const std::string& topic, Millis patience,
                                            WriteOptions options);

}  // namespace tamp::stream
