#include "common/keys/index_store.h"

#include <algorithm>
#include <condition_variable>
#include <list>
#include <mutex>

#include "common/base/checksum.h"
#include "common/base/log.h"
#include "common/keys/index_db.h"

namespace tamp::keys {
namespace {

namespace fs = std::filesystem;

// Each may have a second database for its attempt, which makes 480 open files at the most.
constexpr size_t kMaxOpenIndexes = 6;
constexpr int kMaxTries = 3;

std::string FormatPrefix() { return fmt::format("v{}-", kIndexFormatVersion); }
std::string TablePrefix(const WorkOrder& order) {
  return fmt::format("{}{:016x}-", FormatPrefix(), Checksum(order.table_root));
}

struct OpenIndex {
  OpenIndex(const fs::path& path, const BlockCache& cache) : name(path.filename()), folder(path, cache) {}

  // One that has lost its files, or has failed, begins again empty.
  Status Prepare() {
    const fs::path path = folder.path() / "db";
    if (folder.failed() || !IndexDb::Exists(path)) {
      db.reset();
      folder.ForgetFailure();
      TAMP_TRY(folder.Empty(folder.path()));
    }
    if (!db) {
      TAMP_ASSIGN(db, IndexDb::Open(folder, path));
    }
    std::error_code ignored;
    fs::last_write_time(folder.path(), fs::file_time_type::clock::now(), ignored);
    return {};
  }

  std::string name;
  IndexFolder folder;
  std::unique_ptr<IndexDb> db;
  bool held = false;
};

}  // namespace

class IndexStore::Shelf {
 public:
  explicit Shelf(IndexSettings settings)
      // The rest is for the buffers of compactions, and for what the allocator loses on small blocks.
      : settings_(std::move(settings)), cache_(MakeBlockCache(settings_.memory_bytes / 4 * 3)) {}

  const IndexSettings& settings() const { return settings_; }

  // It is held until the pointer is dropped.
  Result<std::shared_ptr<OpenIndex>> Hold(const WorkOrder& order, const std::atomic<bool>& cancelled) {
    const std::string name = fmt::format("{}{:016x}", TablePrefix(order), Checksum(order.keys.set));
    std::unique_lock lock(mutex_);
    while (!TryHold(name, TablePrefix(order))) {
      if (cancelled) return Cancelled("the load was cancelled");
      released_.wait_for(lock, std::chrono::milliseconds(20));
    }
    return std::shared_ptr<OpenIndex>(&open_.back(), [this](OpenIndex* index) {
      const std::lock_guard releasing(mutex_);
      index->held = false;
      released_.notify_all();
    });
  }

  void DeleteUnused() {
    const std::lock_guard lock(mutex_);
    const auto oldest = fs::file_time_type::clock::now() - settings_.keep_unused;
    DeleteIf([&](const fs::path& path) {
      std::error_code ignored;
      return !path.filename().string().starts_with(FormatPrefix()) || fs::last_write_time(path, ignored) < oldest;
    });
  }

 private:
  // On success it is the last of `open_`.
  bool TryHold(const std::string& name, const std::string& table_prefix) {
    if (const auto found = std::ranges::find(open_, name, &OpenIndex::name); found != open_.end()) {
      if (found->held) return false;
      open_.splice(open_.end(), open_, found);
    } else {
      // A table takes loads into one set at a time, so its other sets are done with.
      DeleteIf([&](const fs::path& path) {
        return path.filename() != name && path.filename().string().starts_with(table_prefix);
      });
      if (open_.size() >= kMaxOpenIndexes) {
        const auto idle = std::ranges::find(open_, false, &OpenIndex::held);
        if (idle == open_.end()) return false;
        open_.erase(idle);
      }
      open_.emplace_back(fs::path(settings_.folder) / name, cache_);
    }
    open_.back().held = true;
    return true;
  }

  void DeleteIf(const std::function<bool(const fs::path&)>& unwanted) {
    std::vector<fs::path> paths;
    std::error_code error;
    for (fs::directory_iterator next(settings_.folder, error), end; !error && next != end; next.increment(error)) {
      if (unwanted(next->path())) paths.push_back(next->path());
    }
    for (const fs::path& path : paths) {
      if (const auto found = std::ranges::find(open_, path.filename().string(), &OpenIndex::name);
          found != open_.end()) {
        if (found->held) continue;
        open_.erase(found);
      }
      fs::remove_all(path, error);
      if (error) LogWarning("cannot delete the key index {}: {}", Printable(path.string()), error.message());
    }
  }

  IndexSettings settings_;
  BlockCache cache_;
  std::mutex mutex_;
  std::condition_variable released_;
  std::list<OpenIndex> open_;  // The one that was held longest ago comes first.
};

IndexStore::IndexStore(IndexSettings settings) : shelf_(std::make_unique<Shelf>(std::move(settings))) {
  DeleteUnused();
}

IndexStore::~IndexStore() = default;

Status IndexStore::Use(const WorkOrder& order, const ExecutionContext& context,
                       const std::function<Status(HeldIndex)>& work) {
  TAMP_ASSIGN(const std::shared_ptr<OpenIndex> index, shelf_->Hold(order, context.cancelled));
  for (int tries = 1;; ++tries) {
    Status status = index->Prepare();
    if (status.ok()) status = work({index->folder, *index->db, shelf_->settings()});
    if (status.ok() || !index->folder.failed() || tries == kMaxTries) return status;
    LogWarning("rebuilding the key index of {}: {}", order.definition->config.name, status.message());
    // Whatever took the index may have taken the whole work folder.
    std::error_code ignored;
    fs::create_directories(context.scratch_dir, ignored);
  }
}

void IndexStore::DeleteUnused() { shelf_->DeleteUnused(); }

Status WithIndex(const WorkOrder& order, const ExecutionContext& context,
                 const std::function<Status(HeldIndex)>& work) {
  if (context.key_indexes != nullptr) return context.key_indexes->Use(order, context, work);
  return IndexStore({context.scratch_dir + "/key-index", context.memory_bytes / 8}).Use(order, context, work);
}

}  // namespace tamp::keys
