#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/http/multipart.h"
#include "common/s3/settings.h"

// The files that a caller may have a controller read.
namespace tamp::controller {

// These come from the server's flags, so no request can change them.
struct SourceRules {
  std::vector<std::string> roots;   // Local files have to lie under one. Links in them are resolved, as in `closed`.
  std::vector<std::string> closed;  // Folders that hold secrets, even where they lie under a root.
  Result<s3::Settings> s3 = s3::Settings();
};

// Opens a file: or s3:// URI, and takes the input.fs.* keys out of `options`. If the file changes while it is read, the
// read that would reach its end fails. No error has the code Io, which would be blamed on the deep store.
Result<std::unique_ptr<http::Upload>> OpenSourceFile(const SourceRules& rules, bool allows_local,
                                                     const std::string& uri, StringMap& options);

}  // namespace tamp::controller
