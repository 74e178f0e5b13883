#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "common/base/text.h"
#include "common/s3/settings.h"

// Which of users' files a request or a table's config may have the servers read.
namespace tamp::sources {

inline constexpr std::string_view kFileSystemPrefix = "input.fs.";

// These come from the controller's flags, so no request can change them.
struct Rules {
  std::vector<std::string> roots;   // Local files have to lie under one. Links in them are resolved, as in `closed`.
  std::vector<std::string> closed;  // Folders that hold secrets, even where they lie under a root.
  Result<s3::Settings> s3 = s3::Settings();
};

// Where an absolute path or a file: URI leads, with its links resolved, if that may be read.
Result<std::filesystem::path> AdmitLocal(const Rules& rules, std::string_view uri);
bool IsClosed(const Rules& rules, const std::filesystem::path& path);

struct S3Source {
  s3::Address address;
  s3::Settings settings;
};
// `asked` has the input.fs.* keys. No message repeats their values.
Result<S3Source> AdmitS3(const Rules& rules, std::string_view uri, const StringMap& asked);

}  // namespace tamp::sources
