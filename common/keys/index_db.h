#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "common/base/status.h"
#include "common/keys/index_format.h"

namespace rocksdb {
class Cache;
class DB;
class SstFileWriter;
class Status;
}  // namespace rocksdb

// RocksDB as the key index uses it: written only by taking in sorted files, so with no log and no memtable.
namespace tamp::keys {

// It holds the filters and block indexes of all the databases that share it.
using BlockCache = std::shared_ptr<rocksdb::Cache>;
BlockCache MakeBlockCache(int64_t bytes);

// The folder of one index. Every failure of the files in it passes through here, so that a caller can tell a bad
// index, which it throws away, from a bad input.
class IndexFolder {
 public:
  IndexFolder(std::filesystem::path path, BlockCache cache) : path_(std::move(path)), cache_(std::move(cache)) {}

  const std::filesystem::path& path() const { return path_; }
  const BlockCache& cache() const { return cache_; }
  bool failed() const { return failed_; }

  Status Fail(std::string_view problem);
  Status Check(const rocksdb::Status& status);
  // Leaves an empty folder at `folder`, which is this one or lies in it.
  Status Empty(const std::filesystem::path& folder);
  void ForgetFailure() { failed_ = false; }

 private:
  std::filesystem::path path_;
  BlockCache cache_;
  std::atomic<bool> failed_ = false;
};

// Writes one sorted file. Keys come in ascending order, and there is at least one.
class RunWriter {
 public:
  static Result<std::unique_ptr<RunWriter>> Create(IndexFolder& folder, const std::filesystem::path& file);
  RunWriter(IndexFolder& folder, std::filesystem::path file);
  ~RunWriter();

  const std::filesystem::path& file() const { return file_; }
  int64_t bytes() const;

  Status Put(std::string_view key, std::string_view value);
  // In any order. It hides only what older files hold.
  Status DeleteRange(const KeyRange& range);
  Status Finish();

 private:
  IndexFolder& folder_;
  std::filesystem::path file_;
  std::unique_ptr<rocksdb::SstFileWriter> writer_;
};

class IndexDb {
 public:
  static constexpr int kMaxOpenFiles = 40;

  static Result<std::unique_ptr<IndexDb>> Open(IndexFolder& folder, const std::filesystem::path& path);
  IndexDb(IndexFolder& folder, rocksdb::DB* db);
  ~IndexDb();

  // Whether a database lies at this path.
  static bool Exists(const std::filesystem::path& path);

  // Moves in a finished file, whole or not at all. It first waits if compaction has fallen behind.
  Status Ingest(const std::filesystem::path& file, const std::atomic<bool>& cancelled);

  // `found` gets the position and the value of each of these ascending keys that is there. Threads may share it.
  Status Get(std::span<const std::string_view> keys, const std::function<void(size_t, std::string_view)>& found);
  Status Scan(const KeyRange& range, const std::function<Status(std::string_view key, std::string_view value)>& visit);
  Result<bool> HasAny(const KeyRange& range);

 private:
  Status AwaitCompaction(const std::atomic<bool>& cancelled);

  IndexFolder& folder_;
  std::unique_ptr<rocksdb::DB> db_;
};

}  // namespace tamp::keys
