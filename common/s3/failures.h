#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "common/base/status.h"
#include "common/base/time.h"

// What S3's errors mean. Arrow passes them on only as text.
namespace tamp::s3 {

// kIo, unless S3 has said that there is no such key. `action` is such as "read s3://bucket/key".
Status Explain(std::string_view arrow_message, std::string_view action, std::string_view server);

// Whether an error of an S3 store may pass by itself, unlike refused credentials or a missing bucket.
bool IsOutage(const Status& error);

// How long to wait before the next try of a request that may be repeated. Nothing once it has had enough.
std::optional<Millis> RetryDelay(std::string_view sdk_message, int64_t retries_so_far);

}  // namespace tamp::s3
