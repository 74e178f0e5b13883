#pragma once

#include <memory>
#include <string>

#include "common/http/multipart.h"
#include "common/sources/rules.h"

namespace tamp::controller {

// Opens a file: or s3:// URI, and takes the input.fs.* keys out of `options`. If the file changes while it is read, the
// read that would reach its end fails. No error has the code Io, which would be blamed on the deep store.
Result<std::unique_ptr<http::Upload>> OpenSourceFile(const sources::Rules& rules, bool allows_local,
                                                     const std::string& uri, StringMap& options);

}  // namespace tamp::controller
