#include "plugins/stream_join/list_store.h"

#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/slice_transform.h>
#include <rocksdb/table.h>

#include <algorithm>
#include <thread>

#include "common/base/checksum.h"
#include "common/keys/unsynced_env.h"
#include "plugins/stream_join/bytes.h"

namespace tamp::stream_join {
namespace {

constexpr const char* kHeadersFamily = "headers";
constexpr const char* kIndexFamily = "index";  // It finds lists by record key, and holds the mark.
constexpr size_t kHashBytes = 8;
constexpr std::string_view kMarkKey = "mark.v01";  // As long as a hash, and so shorter than any index key.
constexpr size_t kBatchBytes = size_t{256} << 10;
constexpr Millis kLongestCompactionWait = std::chrono::minutes(1);

using Family = rocksdb::ColumnFamilyHandle;
using Iterators = std::vector<std::unique_ptr<rocksdb::Iterator>>;

class SilentLog final : public rocksdb::Logger {
 public:
  SilentLog() : Logger(rocksdb::InfoLogLevel::NUM_INFO_LOG_LEVELS) {}
  using Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

rocksdb::DBOptions DatabaseOptions() {
  rocksdb::DBOptions options;
  options.env = keys::UnsyncedEnv();
  options.create_if_missing = options.create_missing_column_families = true;
  options.atomic_flush = true;  // With no write-ahead log, this keeps the families in step.
  options.max_open_files = 64;
  options.max_file_opening_threads = 1;
  options.allow_fallocate = false;
  options.info_log = std::make_shared<SilentLog>();
  options.stats_dump_period_sec = options.stats_persist_period_sec = 0;
  return options;
}

std::vector<rocksdb::ColumnFamilyDescriptor> Families(ListFormat format, int64_t memory_bytes) {
  rocksdb::BlockBasedTableOptions table;
  table.block_cache = rocksdb::NewLRUCache(memory_bytes / 2, /*num_shard_bits=*/0, /*strict_capacity_limit=*/false,
                                           /*high_pri_pool_ratio=*/0.6);
  table.cache_index_and_filter_blocks = true;
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  rocksdb::ColumnFamilyOptions lists;
  lists.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  lists.compression = rocksdb::kLZ4Compression;
  lists.write_buffer_size = std::clamp<int64_t>(memory_bytes / 8, 256 << 10, 32 << 20);
  lists.target_file_size_base = std::clamp<int64_t>(memory_bytes / 4, 2 << 20, 64 << 20);
  rocksdb::ColumnFamilyOptions index = lists;
  index.compression = rocksdb::kNoCompression;
  index.prefix_extractor.reset(rocksdb::NewFixedPrefixTransform(kHashBytes));
  std::vector<rocksdb::ColumnFamilyDescriptor> families{{rocksdb::kDefaultColumnFamilyName, lists},
                                                        {kIndexFamily, index}};
  if (format == ListFormat::kHeaders) families.emplace_back(kHeadersFamily, lists);
  return families;
}

class RocksListStore final : public ListStore {
 public:
  explicit RocksListStore(std::filesystem::path folder) : folder_(std::move(folder)) {}

  ~RocksListStore() override {
    by_record_key_.reset();
    for (Family* family : families_) db_->DestroyColumnFamilyHandle(family).PermitUncheckedError();
  }

  Status Open(ListFormat wanted, int64_t memory_bytes) {
    std::vector<std::string> names;
    std::error_code error;
    if (std::filesystem::exists(folder_ / "CURRENT", error))
      TAMP_TRY(Check(rocksdb::DB::ListColumnFamilies(DatabaseOptions(), folder_, &names)));
    if (wanted == ListFormat::kPlain && std::ranges::count(names, kHeadersFamily) > 0) {
      return Invalid(
          "the join's store in {0} is in the HEADERS format, and cannot be opened as PLAIN. Set store.format back to "
          "HEADERS; or, to rebuild it from the changelog without the waiting records' headers, delete {0}",
          Printable(folder_.string()));
    }
    rocksdb::DB* db = nullptr;
    TAMP_TRY(Check(rocksdb::DB::Open(DatabaseOptions(), folder_, Families(wanted, memory_bytes), &families_, &db)));
    db_.reset(db);
    const std::unique_ptr<rocksdb::Iterator> plain(db_->NewIterator({}, FamilyOf(ListFormat::kPlain)));
    if (format() == ListFormat::kHeaders) plain->SeekToFirst();
    has_old_lists_ = plain->Valid();
    return Check(plain->status());
  }

  ListFormat format() const override { return families_.size() > 2 ? ListFormat::kHeaders : ListFormat::kPlain; }
  bool failed() const override { return failed_; }

  Result<List> Get(std::string_view key) override {
    if (changed_) TAMP_TRY(WriteBatch());
    TAMP_ASSIGN(List list, Read(key, format()));
    if (!list.empty() || !has_old_lists_) return list;
    TAMP_ASSIGN(list, Read(key, ListFormat::kPlain));
    if (list.empty()) return list;
    // The list stays the same, so the mark holds.
    TAMP_TRY(Stage(key, list));
    TAMP_TRY(WriteBatch());
    return list;
  }

  Status Put(std::string_view key, const List& list) override {
    TAMP_ASSIGN(const ListKey parts, DecodeKey(key));
    if (!std::exchange(changed_, true)) TAMP_TRY(Check(batch_.Delete(index(), kMarkKey)));
    by_record_key_.reset();
    TAMP_TRY(Stage(key, list));
    TAMP_TRY(Check(list.empty() ? batch_.Delete(index(), IndexKey(parts)) : batch_.Put(index(), IndexKey(parts), "")));
    return batch_.GetDataSize() < kBatchBytes ? Status() : WriteBatch();
  }

  Status FindTimes(const ListKey& first, int64_t last_time, std::vector<int64_t>& times) override {
    if (!by_record_key_) {
      TAMP_TRY(WriteBatch());
      rocksdb::ReadOptions options;
      options.prefix_same_as_start = true;
      by_record_key_.reset(db_->NewIterator(options, index()));
    }
    const std::string start = IndexKey(first);
    const std::string_view shared(start.data(), start.size() - sizeof first.time);
    for (by_record_key_->Seek(start); by_record_key_->Valid(); by_record_key_->Next()) {
      ByteReader reader(by_record_key_->key().ToStringView());
      if (reader.Take(shared.size()) != shared) break;
      const auto time = static_cast<int64_t>(reader.BigEndian());
      if (time > last_time) break;
      times.push_back(time);
    }
    return Check(by_record_key_->status());
  }

  Result<std::unique_ptr<KeyCursor>> KeysFrom(std::string_view key) override {
    TAMP_TRY(WriteBatch());
    Iterators iterators;
    iterators.emplace_back(db_->NewIterator({}, FamilyOf(format())));
    if (has_old_lists_) iterators.emplace_back(db_->NewIterator({}, FamilyOf(ListFormat::kPlain)));
    for (const auto& iterator : iterators) iterator->Seek(key);
    return std::unique_ptr<KeyCursor>(std::make_unique<Cursor>(*this, std::move(iterators)));
  }

  Result<std::optional<StoreMark>> ReadMark() override {
    std::string bytes;
    const rocksdb::Status found = db_->Get({}, index(), kMarkKey, &bytes);
    if (found.IsNotFound() || changed_) return std::optional<StoreMark>();
    TAMP_TRY(Check(found));
    ByteReader reader(bytes);
    return std::optional(StoreMark{std::string(reader.Sized()), static_cast<int64_t>(reader.Varint())});
  }

  Status Save(const StoreMark& mark) override {
    std::string bytes;
    PutSized(mark.attempt, bytes);
    PutVarint(mark.end_offset, bytes);
    TAMP_TRY(Check(batch_.Put(index(), kMarkKey, bytes)));
    TAMP_TRY(WriteBatch());
    changed_ = false;
    TAMP_TRY(Check(db_->Flush({}, families_)));
    AwaitCompactions();
    return {};
  }

 private:
  // No key is in two families.
  class Cursor final : public KeyCursor {
   public:
    Cursor(RocksListStore& store, Iterators iterators) : store_(store), iterators_(std::move(iterators)) {}

    Result<std::optional<std::string>> Next() override {
      rocksdb::Iterator* least = nullptr;
      for (const auto& each : iterators_) {
        TAMP_TRY(store_.Check(each->status()));
        if (each->Valid() && (least == nullptr || each->key().compare(least->key()) < 0)) least = each.get();
      }
      if (least == nullptr) return std::optional<std::string>();
      std::optional<std::string> key = least->key().ToString();
      least->Next();
      return key;
    }

   private:
    RocksListStore& store_;
    Iterators iterators_;
  };

  Family* index() const { return families_[1]; }
  Family* FamilyOf(ListFormat format) const { return families_[format == ListFormat::kHeaders ? 2 : 0]; }

  // Not an IoError, which would be laid to the deep store.
  Status Fail(std::string_view problem) {
    failed_ = true;
    return Internal("the join's store in {}: {}", Printable(folder_.string()), Printable(problem));
  }
  Status Check(const rocksdb::Status& status) { return status.ok() ? Status() : Fail(status.ToString()); }

  Result<List> Read(std::string_view key, ListFormat stored_as) {
    rocksdb::PinnableSlice bytes;
    const rocksdb::Status found = db_->Get({}, FamilyOf(stored_as), key, &bytes);
    if (found.IsNotFound()) return List();
    TAMP_TRY(Check(found));
    Result<List> list = DecodeList(bytes.ToStringView(), stored_as);
    return list.ok() ? std::move(list) : Fail(list.status().message());
  }

  Status Stage(std::string_view key, const List& list) {
    if (has_old_lists_) TAMP_TRY(Check(batch_.Delete(FamilyOf(ListFormat::kPlain), key)));
    Family* family = FamilyOf(format());
    return Check(list.empty() ? batch_.Delete(family, key) : batch_.Put(family, key, EncodeList(list, format())));
  }

  Status WriteBatch() {
    if (batch_.Count() == 0) return {};
    rocksdb::WriteOptions options;
    options.disableWAL = true;
    const rocksdb::Status written = db_->Write(options, &batch_);
    batch_.Clear();
    return Check(written);
  }

  // Closing gives a compaction up, so a store that is only ever open briefly would never finish one.
  void AwaitCompactions() {
    const auto sum = [&](const std::string& property) {
      uint64_t total = 0;
      return db_->GetAggregatedIntProperty(property, &total) ? total : 0;
    };
    using Properties = rocksdb::DB::Properties;
    const auto until = std::chrono::steady_clock::now() + kLongestCompactionWait;
    while (sum(Properties::kCompactionPending) + sum(Properties::kNumRunningCompactions) > 0 &&
           sum(Properties::kBackgroundErrors) == 0 && std::chrono::steady_clock::now() < until) {
      std::this_thread::sleep_for(Millis(2));
    }
  }

  std::filesystem::path folder_;
  std::unique_ptr<rocksdb::DB> db_;
  std::vector<Family*> families_;  // As Families lists them.
  std::unique_ptr<rocksdb::Iterator> by_record_key_;
  rocksdb::WriteBatch batch_;
  bool has_old_lists_ = false;
  bool changed_ = false;
  bool failed_ = false;
};

}  // namespace

std::string IndexKey(const ListKey& key) {
  std::string bytes;
  PutBigEndian(Checksum(key.record_key) + static_cast<uint64_t>(key.side), bytes);
  PutSized(key.record_key, bytes);
  PutBigEndian(key.time, bytes);
  return bytes;
}

Result<std::unique_ptr<ListStore>> ListStore::Open(const std::filesystem::path& folder, ListFormat wanted,
                                                   int64_t memory_bytes) {
  auto store = std::make_unique<RocksListStore>(folder);
  TAMP_TRY(store->Open(wanted, memory_bytes));
  return std::unique_ptr<ListStore>(std::move(store));
}

}  // namespace tamp::stream_join
