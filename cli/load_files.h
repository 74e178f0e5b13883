#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/http/message.h"

namespace tamp::cli {

struct LocalFile {
  std::string path;
  std::optional<uint64_t> bytes;  // Unknown for a pipe, which can be read only once.
};

struct FoundFiles {
  std::vector<LocalFile> files;
  std::vector<std::string> warnings;
};

// The files that `paths` name, in their order, and each only once. A folder gives all that lies under it by name,
// but for what starts with `.` or `_`. A path that is missing or unreadable is an error, as is a folder with no files.
Result<FoundFiles> FindFiles(const std::vector<std::string>& paths);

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
