#pragma once

#include <memory>
#include <string_view>

#include "common/deepstore/deep_store.h"
#include "common/s3/settings.h"

namespace tamp::s3 {

// Takes s3://bucket/prefix, or whatever OpenDeepStore takes. It sends no request, and only the first S3 store starts
// the SDK. Each read of an S3 file is a request: see spool.h. Two writers that finish one path at the same moment may
// both succeed, and a write that has timed out may still appear, whole.
Result<std::shared_ptr<DeepStore>> OpenStore(std::string_view uri, const Settings& settings);

// For a process that is stopping: from now on a request that fails is not tried again.
void StopRetries();
// Call it before the process exits. Every later request fails.
void Finalize();

}  // namespace tamp::s3
