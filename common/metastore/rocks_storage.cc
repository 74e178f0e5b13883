#include <rocksdb/db.h>
#include <rocksdb/write_batch.h>

#include <filesystem>

#include "common/base/text.h"
#include "common/metastore/embedded.h"

namespace tamp {
namespace {

// A key is a node's path, and its value is "<node version>:<data>". The one other key holds the format's version.
constexpr std::string_view kFormatKey = "formatVersion";
constexpr int64_t kFormatVersion = 1;

class RocksStorage final : public NodeStorage {
 public:
  RocksStorage(rocksdb::DB* db, std::string folder) : db_(db), folder_(std::move(folder)) {}

  Status CheckOrStampFormat() {
    std::string stored;
    const rocksdb::Status found = db_->Get({}, kFormatKey, &stored);
    if (found.IsNotFound()) return Convert(db_->Put(Durable(), kFormatKey, std::to_string(kFormatVersion)));
    TAMP_TRY(Convert(found));
    const std::optional<int64_t> version = ParseInteger(stored);
    if (!version) return Corrupt("the metastore in {} has no readable format version", folder_);
    if (*version > kFormatVersion) {
      return NewerFormat("the metastore in {} has format version {}, and this release reads up to {}: upgrade Tamp",
                         folder_, *version, kFormatVersion);
    }
    return {};
  }

  Result<std::map<std::string, Node>> Load() override {
    std::map<std::string, Node> nodes;
    const std::unique_ptr<rocksdb::Iterator> next(db_->NewIterator({}));
    for (next->Seek("/"); next->Valid() && next->key().starts_with("/"); next->Next()) {
      const std::string_view value = next->value().ToStringView();
      const size_t colon = value.find(':');
      const std::optional<int64_t> version = ParseInteger(value.substr(0, colon));
      if (!version) return Corrupt("the metastore in {} has a damaged node {}", folder_, next->key().ToString());
      nodes[next->key().ToString()] = {std::string(value.substr(colon + 1)), static_cast<int32_t>(*version)};
    }
    TAMP_TRY(Convert(next->status()));
    return nodes;
  }

  Status Write(const Changes& changes) override {
    rocksdb::WriteBatch batch;
    for (const auto& [path, node] : changes) {
      TAMP_TRY(Convert(node ? batch.Put(path, fmt::format("{}:{}", node->version, node->data)) : batch.Delete(path)));
    }
    return Convert(db_->Write(Durable(), &batch));
  }

 private:
  static rocksdb::WriteOptions Durable() {
    rocksdb::WriteOptions options;
    options.sync = true;
    return options;
  }

  Status Convert(const rocksdb::Status& status) const {
    return status.ok() ? Status() : IoError("the metastore in {}: {}", folder_, status.ToString());
  }

  std::unique_ptr<rocksdb::DB> db_;
  std::string folder_;
};

}  // namespace

Result<std::unique_ptr<NodeStorage>> OpenRocksStorage(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) return IoError("cannot create {}: {}", folder, error.message());

  rocksdb::Options options;
  options.create_if_missing = true;
  options.write_buffer_size = size_t{4} << 20;
  options.keep_log_file_num = 2;
  options.allow_fallocate = false;
  // The default would silently drop every acknowledged write after a damaged record.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  rocksdb::DB* db = nullptr;
  if (const rocksdb::Status opened = rocksdb::DB::Open(options, folder, &db); !opened.ok()) {
    const bool locked = opened.ToString().find("/LOCK") != std::string::npos;
    return IoError("cannot open the metastore in {}{}: {}", folder, locked ? " (is another tamp using it?)" : "",
                   opened.ToString());
  }
  auto storage = std::make_unique<RocksStorage>(db, folder);
  TAMP_TRY(storage->CheckOrStampFormat());
  return storage;
}

}  // namespace tamp
