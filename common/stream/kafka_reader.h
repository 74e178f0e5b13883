#pragma once

#include <memory>
#include <string>

#include "common/stream/kafka_pool.h"
#include "common/stream/stream.h"

namespace tamp::stream {

// The settings with those that bound what a consumer fetches ahead.
StringMap WithBuffer(StringMap settings, int64_t buffer_bytes);

// The lease's client has to know the partition. The reader gives it back, if it is still fit for another.
Result<std::unique_ptr<Reader>> StartReader(Lease lease, const std::string& topic, int32_t partition, int64_t offset,
                                            const ReadOptions& options);

}  // namespace tamp::stream
