#include "common/keys/unsynced_env.h"

#include <rocksdb/env.h>
#include <rocksdb/file_system.h>

namespace tamp::keys {
namespace {

using rocksdb::FileOptions;
using rocksdb::FSWritableFile;
using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

class UnsyncedFile final : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  using FSWritableFileOwnerWrapper::FSWritableFileOwnerWrapper;
  IOStatus Sync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override { return {}; }
  IOStatus Fsync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override { return {}; }
};

class UnsyncedDirectory final : public rocksdb::FSDirectory {
 public:
  IOStatus Fsync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override { return {}; }
  IOStatus Close(const IOOptions& /*options*/, IODebugContext* /*debug*/) override { return {}; }
};

class UnsyncedFileSystem final : public rocksdb::FileSystemWrapper {
 public:
  UnsyncedFileSystem() : FileSystemWrapper(rocksdb::FileSystem::Default()) {}

  const char* Name() const override { return "Unsynced"; }

  IOStatus NewWritableFile(const std::string& path, const FileOptions& options, std::unique_ptr<FSWritableFile>* file,
                           IODebugContext* debug) override {
    return Wrap(target()->NewWritableFile(path, options, file, debug), *file);
  }

  IOStatus ReopenWritableFile(const std::string& path, const FileOptions& options,
                              std::unique_ptr<FSWritableFile>* file, IODebugContext* debug) override {
    return Wrap(target()->ReopenWritableFile(path, options, file, debug), *file);
  }

  IOStatus NewDirectory(const std::string& /*path*/, const IOOptions& /*options*/,
                        std::unique_ptr<rocksdb::FSDirectory>* directory, IODebugContext* /*debug*/) override {
    *directory = std::make_unique<UnsyncedDirectory>();
    return {};
  }

 private:
  static IOStatus Wrap(IOStatus opened, std::unique_ptr<FSWritableFile>& file) {
    if (opened.ok()) file = std::make_unique<UnsyncedFile>(std::move(file));
    return opened;
  }
};

}  // namespace

rocksdb::Env* UnsyncedEnv() {
  // It is never destroyed, since RocksDB's threads outlive `main`.
  static rocksdb::Env* const env = rocksdb::NewCompositeEnv(std::make_shared<UnsyncedFileSystem>()).release();
  return env;
}

}  // namespace tamp::keys
