#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "cli/command.h"
#include "common/deepstore/deep_store.h"
#include "common/s3/settings.h"

namespace tamp::cli {

// `flags`, and after them those of every command that may use S3.
std::vector<Flag> WithS3Flags(std::vector<Flag> flags);

// Where a flag is not set, its standard AWS variable counts. That may be meant for another program, so an error is to
// be reported only once S3 is used.
Result<s3::Settings> ReadS3Flags(const Arguments& arguments);

// A deep store of any kind.
Result<std::shared_ptr<DeepStore>> OpenStore(std::string_view uri, const Result<s3::Settings>& settings);

}  // namespace tamp::cli
