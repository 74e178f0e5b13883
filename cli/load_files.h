#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/s3_sources.h"
#include "common/http/message.h"

namespace tamp::cli {

struct LocalFile {
  std::string path;
  std::optional<uint64_t> bytes;  // Unknown for a pipe, which can be read only once.
  const S3Sources* s3 = nullptr;  // Where the path is an S3 URI.
};

struct FoundFiles {
  std::vector<LocalFile> files;
  std::vector<std::string> warnings;
};

// The files that `paths` name, in their order, and each only once. A folder gives all that lies under it by name,
// but for what starts with `.` or `_`. A path that is missing or unreadable is an error, as is a folder with no files.
// S3 URIs are looked up in `s3`, which has to outlive the files.
Result<FoundFiles> FindFiles(const std::vector<std::string>& paths, S3Sources* s3 = nullptr);

// Whether a folder's entry of this name is among its files to load. The folder of a Delta table is refused.
Result<bool> IsInput(const std::string& folder, const std::string& name);

// Either kind of file as a request's body.
Result<std::unique_ptr<http::ByteSource>> OpenBody(const LocalFile& file);

// A local file as a request's body. It fails, before its last bytes, if the file's size changes while it is read.
class FileSource : public http::ByteSource {
 public:
  static Result<FileSource> Open(const std::string& path);

  Result<size_t> Read(std::span<char> into) override;
  std::optional<uint64_t> size() const override { return size_; }

 private:
  using Handle = std::unique_ptr<FILE, int (*)(FILE*)>;

  FileSource(Handle file, std::optional<uint64_t> size) : file_(std::move(file)), size_(size) {}

  Handle file_;
  std::optional<uint64_t> size_;
  uint64_t position_ = 0;
};

}  // namespace tamp::cli
