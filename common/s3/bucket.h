#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <string>

#include "common/s3/settings.h"
#include "common/s3/turns.h"

namespace arrow {
class Status;
namespace fs {
class FileSystem;
}
namespace io {
class RandomAccessFile;
}
}  // namespace arrow

namespace tamp::s3 {

// Arrow uploads in parts of this size, and holds each in memory meanwhile.
inline constexpr int64_t kPartBytes = int64_t{10} << 20;

// Arrow's client for one bucket, shared by a store with its readers and writers. Safe from any thread.
// A `path` is Arrow's: the bucket's name, '/' and the key.
class Bucket {
 public:
  // Sends no request.
  static Result<std::shared_ptr<Bucket>> Connect(const std::string& name, const Settings& settings);

  Bucket(std::string name, Settings settings, std::shared_ptr<arrow::fs::FileSystem> files);

  arrow::fs::FileSystem& files() const { return *files_; }
  const Settings& settings() const { return settings_; }
  // One is held for each part in memory.
  Turns& upload_turns() { return upload_turns_; }

  // One request. Arrow's GetFileInfo would take three to find that there is no such object.
  Result<std::shared_ptr<arrow::io::RandomAccessFile>> Head(const std::string& path);
  // Arrow's status as Tamp's. `verb` is what was being done to `path`.
  Status Check(const arrow::Status& status, std::string_view verb, const std::string& path);
  // Arrow answers alike for a missing object and a missing bucket. This asks, unless the bucket was seen of late.
  Status ConfirmExists();

 private:
  using Clock = std::chrono::steady_clock;

  std::string Server() const;

  const std::string name_;
  const Settings settings_;
  const std::shared_ptr<arrow::fs::FileSystem> files_;
  Turns upload_turns_;
  std::atomic<Clock::time_point> trusted_until_;
};

}  // namespace tamp::s3
