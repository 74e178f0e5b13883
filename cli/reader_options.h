#pragma once

#include "cli/command.h"

namespace tamp::cli {

// --format and --reader-options, under the names that the readers take.
Result<StringMap> ReaderOptions(const Arguments& arguments);

}  // namespace tamp::cli
