#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/base/time.h"

namespace tamp {

struct FileDigest {
  int64_t bytes = 0;
  uint64_t checksum = 0;

  bool operator==(const FileDigest&) const = default;
};

struct StoredFile {
  std::string name;  // Within its folder.
  int64_t bytes = 0;
  Instant modified;  // By the store's clock.
};

// What lies directly in a folder, each in the order of its names. Links are left out.
struct Listing {
  std::vector<StoredFile> files;
  std::vector<std::string> folders;
};

// Safe to read from several threads at once.
class FileReader {
 public:
  virtual ~FileReader() = default;
  virtual int64_t size() const = 0;
  // Fills all of `into`, or fails.
  virtual Status ReadAt(int64_t offset, std::span<char> into) const = 0;
};

// The file appears, whole and durable, when Finish succeeds. A writer destroyed before that leaves nothing.
class FileWriter {
 public:
  virtual ~FileWriter() = default;
  virtual Status Append(std::string_view bytes) = 0;
  virtual Result<FileDigest> Finish() = 0;
};

// Where segments, checkpoints and oversized records live. A file is never changed, and appears whole.
// Paths are relative, with '/' between their parts. Calls block, and are safe from any thread.
class DeepStore {
 public:
  virtual ~DeepStore() = default;

  // What outside readers open: an absolute path for a local store. The empty path gives the store itself.
  virtual std::string Uri(std::string_view path) const = 0;

  virtual Result<std::shared_ptr<FileReader>> Open(std::string_view path) = 0;
  // Finish fails with Conflict if the path exists.
  virtual Result<std::unique_ptr<FileWriter>> Create(std::string_view path) = 0;
  // Writes the file whether or not it exists. A reader finds the old bytes or the new, and never neither.
  virtual Status Replace(std::string_view path, std::string_view bytes) = 0;
  // NotFound only where the store has answered that there is no such file.
  virtual Result<StoredFile> Stat(std::string_view path) = 0;
  // A folder that is absent is empty. The empty path is the store itself.
  virtual Result<Listing> List(std::string_view folder) = 0;
  // Deleting what is absent succeeds.
  virtual Status Delete(std::string_view path) = 0;
  virtual Status DeleteFolder(std::string_view path) = 0;

  Result<std::string> Read(std::string_view path);
  Result<bool> Exists(std::string_view path);
  Result<FileDigest> Write(std::string_view path, std::string_view bytes);
};

// Takes a folder or a file: URI. The folder is created when the first file is written.
Result<std::shared_ptr<DeepStore>> OpenDeepStore(std::string_view uri);

// Opens a file of this machine that belongs to no store, such as one named on the command line.
Result<std::shared_ptr<FileReader>> OpenLocalFile(const std::string& path);

Result<std::string> ReadWhole(const FileReader& file);
Result<FileDigest> Digest(const FileReader& file);

}  // namespace tamp
