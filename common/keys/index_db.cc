#include "common/keys/index_db.h"

#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/snapshot.h>
#include <rocksdb/sst_file_writer.h>
#include <rocksdb/table.h>

#include <algorithm>
#include <thread>

#include "common/base/text.h"
#include "common/keys/unsynced_env.h"

namespace tamp::keys {
namespace {

namespace fs = std::filesystem;

// More runs make look-ups slower, and fewer make compaction rewrite each entry more often.
constexpr int kRunsBeforeCompaction = 8;
constexpr int kMostNewRuns = 20;

class NoLog final : public rocksdb::Logger {
 public:
  NoLog() : Logger(rocksdb::InfoLogLevel::NUM_INFO_LOG_LEVELS) {}
  using Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

// A file's filter is cached whole, and building it takes a third of the file's size. Small files bound both, and are
// quicker to search than partitioned filters are. Sorted look-ups need only one file of each run at a time.
uint64_t FileBytes(const BlockCache& cache) {
  return std::clamp(cache->GetCapacity() / 4, size_t{2} << 20, size_t{64} << 20);
}

rocksdb::BlockBasedTableOptions TableOptions(const BlockCache& cache) {
  rocksdb::BlockBasedTableOptions table;
  table.block_cache = cache;
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  table.cache_index_and_filter_blocks = true;
  table.data_block_index_type = rocksdb::BlockBasedTableOptions::kDataBlockBinaryAndHash;
  table.block_restart_interval = 8;
  // Long keys that begin alike would otherwise make a file's index, which is held whole, a quarter of its size.
  table.index_block_restart_interval = 16;
  return table;
}

rocksdb::Options OptionsFor(const IndexFolder& folder) {
  rocksdb::Options options;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(TableOptions(folder.cache())));
  options.env = UnsyncedEnv();
  options.create_if_missing = true;
  options.compression = rocksdb::kNoCompression;
  options.compaction_style = rocksdb::kCompactionStyleUniversal;
  options.level0_file_num_compaction_trigger = kRunsBeforeCompaction;
  options.target_file_size_base = FileBytes(folder.cache());
  options.num_levels = 2 * kRunsBeforeCompaction;  // A run that has no level of its own is one file, however large.
  options.max_background_jobs = 3;                 // So that one long compaction does not hold up the short ones.
  options.max_open_files = IndexDb::kMaxOpenFiles;
  options.table_cache_numshardbits = 0;
  options.max_file_opening_threads = 1;
  options.max_manifest_file_size = size_t{4} << 20;
  options.write_buffer_size = size_t{64} << 10;
  options.allow_fallocate = false;
  options.info_log = std::make_shared<NoLog>();
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  return options;
}

}  // namespace

BlockCache MakeBlockCache(int64_t bytes) {
  return rocksdb::NewLRUCache(bytes, /*num_shard_bits=*/1, /*strict_capacity_limit=*/false,
                              /*high_pri_pool_ratio=*/0.6);
}

Status IndexFolder::Fail(std::string_view problem) {
  failed_ = true;
  return IoError("the key index in {}: {}", Printable(path_.string()), Printable(problem));
}

Status IndexFolder::Check(const rocksdb::Status& status) { return status.ok() ? Status() : Fail(status.ToString()); }

Status IndexFolder::Empty(const fs::path& folder) {
  std::error_code error;
  fs::remove_all(folder, error);
  if (!error) fs::create_directories(folder, error);
  return error ? Fail(error.message()) : Status();
}

Result<std::unique_ptr<RunWriter>> RunWriter::Create(IndexFolder& folder, const fs::path& file) {
  auto run = std::make_unique<RunWriter>(folder, file);
  TAMP_TRY(folder.Check(run->writer_->Open(file)));
  return run;
}

RunWriter::RunWriter(IndexFolder& folder, fs::path file)
    : folder_(folder),
      file_(std::move(file)),
      writer_(std::make_unique<rocksdb::SstFileWriter>(rocksdb::EnvOptions(OptionsFor(folder)), OptionsFor(folder),
                                                       /*column_family=*/nullptr, /*invalidate_page_cache=*/false)) {}

RunWriter::~RunWriter() = default;

int64_t RunWriter::bytes() const { return static_cast<int64_t>(writer_->FileSize()); }

Status RunWriter::Put(std::string_view key, std::string_view value) { return folder_.Check(writer_->Put(key, value)); }

Status RunWriter::DeleteRange(const KeyRange& range) {
  return folder_.Check(writer_->DeleteRange(range.first, range.end));
}

Status RunWriter::Finish() { return folder_.Check(writer_->Finish()); }

Result<std::unique_ptr<IndexDb>> IndexDb::Open(IndexFolder& folder, const fs::path& path) {
  rocksdb::DB* db = nullptr;
  TAMP_TRY(folder.Check(rocksdb::DB::Open(OptionsFor(folder), path, &db)));
  return std::make_unique<IndexDb>(folder, db);
}

IndexDb::IndexDb(IndexFolder& folder, rocksdb::DB* db) : folder_(folder), db_(db) {}

IndexDb::~IndexDb() = default;

bool IndexDb::Exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path / "CURRENT", ignored);
}

Status IndexDb::Ingest(const fs::path& file, const std::atomic<bool>& cancelled) {
  TAMP_TRY(AwaitCompaction(cancelled));
  rocksdb::IngestExternalFileOptions options;
  options.move_files = true;
  options.write_global_seqno = false;
  // While there is a snapshot, a file always becomes the newest run, and is never slipped into an older one.
  const rocksdb::ManagedSnapshot snapshot(db_.get());
  return folder_.Check(db_->IngestExternalFile({file}, options));
}

// RocksDB holds back writers, but not ingestion.
Status IndexDb::AwaitCompaction(const std::atomic<bool>& cancelled) {
  const auto figure = [&](const std::string& name) {
    std::string text;
    db_->GetProperty(name, &text);
    return ParseInteger(text).value_or(0);
  };
  while (true) {
    if (figure("rocksdb.background-errors") > 0) return folder_.Fail("a compaction failed");
    if (figure("rocksdb.num-files-at-level0") < kMostNewRuns) return {};
    if (cancelled) return Cancelled("the load was cancelled");
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

Status IndexDb::Get(std::span<const std::string_view> keys,
                    const std::function<void(size_t, std::string_view)>& found) {
  const std::vector<rocksdb::Slice> slices(keys.begin(), keys.end());
  std::vector<rocksdb::PinnableSlice> values(keys.size());
  std::vector<rocksdb::Status> statuses(keys.size());
  // Sorted look-ups sweep the whole index, so each data block would be evicted before its next use. Those are left to
  // the system's page cache.
  rocksdb::ReadOptions options;
  options.fill_cache = false;
  db_->MultiGet(options, db_->DefaultColumnFamily(), keys.size(), slices.data(), values.data(), statuses.data(),
                /*sorted_input=*/true);
  for (size_t i = 0; i < keys.size(); ++i) {
    if (statuses[i].IsNotFound()) continue;
    TAMP_TRY(folder_.Check(statuses[i]));
    found(i, values[i].ToStringView());
  }
  return {};
}

Status IndexDb::Scan(const KeyRange& range, const std::function<Status(std::string_view, std::string_view)>& visit) {
  const rocksdb::Slice end(range.end);
  rocksdb::ReadOptions options;
  options.iterate_upper_bound = &end;
  options.fill_cache = false;
  const std::unique_ptr<rocksdb::Iterator> next(db_->NewIterator(options));
  for (next->Seek(range.first); next->Valid(); next->Next()) {
    TAMP_TRY(visit(next->key().ToStringView(), next->value().ToStringView()));
  }
  return folder_.Check(next->status());
}

Result<bool> IndexDb::HasAny(const KeyRange& range) {
  const std::unique_ptr<rocksdb::Iterator> next(db_->NewIterator({}));
  next->Seek(range.first);
  TAMP_TRY(folder_.Check(next->status()));
  return next->Valid() && next->key().compare(range.end) < 0;
}

}  // namespace tamp::keys
