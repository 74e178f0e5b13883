#include "common/keys/index_store.h"

#include <algorithm>
#include <condition_variable>
#include <list>
#include <mutex>
#include <set>

#include "common/base/checksum.h"
#include "common/base/log.h"
#include "common/keys/index_db.h"
#include "common/keys/staged_runs.h"

namespace tamp::keys {
namespace {

namespace fs = std::filesystem;

// As many attempts may hold them, each with a second database, which makes 480 open files at the most.
constexpr size_t kMaxOpenIndexes = 6;
constexpr int kMaxTries = 3;

std::string FormatPrefix() { return fmt::format("v{}-", kIndexFormatVersion); }
std::string TablePrefix(const WorkOrder& order) {
  return fmt::format("{}{:016x}-", FormatPrefix(), Checksum(order.table_root));
}
std::string IndexName(const WorkOrder& order) {
  return fmt::format("{}{:016x}", TablePrefix(order), Checksum(order.keys.set));
}

struct OpenIndex {
  OpenIndex(const fs::path& path, const BlockCache& cache) : name(path.filename()), folder(path, cache) {}

  bool IsBroken() const { return folder.failed() || !IndexDb::Exists(folder.path() / "db"); }

  // The first holder opens it, and no other joins until then. One that is broken begins again empty.
  Status Prepare() {
    if (!shareable) {
      if (IsBroken()) {
        db.reset();
        folder.ForgetFailure();
        TAMP_TRY(folder.Empty(folder.path()));
      }
      if (!db) {
        TAMP_ASSIGN(db, IndexDb::Open(folder, folder.path() / "db"));
      }
      shareable = true;
    }
    std::error_code ignored;
    fs::last_write_time(folder.path(), fs::file_time_type::clock::now(), ignored);
    return {};
  }

  // A broken one admits nobody until all have left it.
  bool Admits(Lane lane) const {
    if (holders.empty()) return true;
    return lane && !holders.contains(lane) && !holders.contains(std::nullopt) && shareable && !IsBroken();
  }

  std::string name;
  IndexFolder folder;
  std::unique_ptr<IndexDb> db;
  std::set<Lane> holders;
  std::atomic<bool> shareable = false;
};

}  // namespace

class IndexStore::Shelf {
 public:
  explicit Shelf(IndexSettings settings)
      // The rest is for the buffers of compactions, and for what the allocator loses on small blocks.
      : settings_(std::move(settings)), cache_(MakeBlockCache(settings_.memory_bytes / 4 * 3)) {}

  const IndexSettings& settings() const { return settings_; }

  // The lane is held until the pointer is dropped.
  Result<std::shared_ptr<OpenIndex>> Hold(const WorkOrder& order, Lane lane, const std::atomic<bool>& cancelled) {
    const std::string name = IndexName(order);
    std::unique_lock lock(mutex_);
    // Those who wait go in turn, or lanes that always overlap would keep out an attempt that needs them all.
    const auto waiter = waiters_.insert(waiters_.end(), {name, lane});
    const auto conflicts = [&](const Waiter& other) { return other.name == name && (!lane || !other.lane); };
    bool held = false;
    while (true) {
      held = std::none_of(waiters_.begin(), waiter, conflicts) && TryHold(name, lane, TablePrefix(order));
      if (held || cancelled) break;
      released_.wait_for(lock, std::chrono::milliseconds(20));
    }
    waiters_.erase(waiter);
    if (!held) return Cancelled("the load was cancelled");
    return std::shared_ptr<OpenIndex>(&open_.back(), [this, lane](OpenIndex* index) {
      const std::lock_guard releasing(mutex_);
      index->holders.erase(lane);
      if (index->holders.empty()) index->shareable = false;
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
  struct Waiter {
    std::string name;
    Lane lane;
  };

  // On success it is the last of `open_`.
  bool TryHold(const std::string& name, Lane lane, const std::string& table_prefix) {
    size_t holders = 0;
    for (const OpenIndex& index : open_) holders += index.holders.size();
    if (holders == kMaxOpenIndexes) return false;
    if (const auto found = std::ranges::find(open_, name, &OpenIndex::name); found != open_.end()) {
      if (!found->Admits(lane)) return false;
      open_.splice(open_.end(), open_, found);
    } else {
      // A table takes loads into one set at a time, so its other sets are done with.
      DeleteIf([&](const fs::path& path) {
        return path.filename() != name && path.filename().string().starts_with(table_prefix);
      });
      if (open_.size() == kMaxOpenIndexes) {
        open_.erase(std::ranges::find_if(open_, [](const OpenIndex& index) { return index.holders.empty(); }));
      }
      open_.emplace_back(fs::path(settings_.folder) / name, cache_);
    }
    open_.back().holders.insert(lane);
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
        if (!found->holders.empty()) continue;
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
  std::list<Waiter> waiters_;
};

fs::path LaneFolder(const fs::path& index_folder, std::string_view name, Lane lane) {
  return index_folder / (lane ? fmt::format("{}-{}", name, *lane) : std::string(name));
}

IndexStore::IndexStore(IndexSettings settings) : shelf_(std::make_unique<Shelf>(std::move(settings))) {
  DeleteUnused();
}

IndexStore::~IndexStore() = default;

Status IndexStore::Use(const WorkOrder& order, const ExecutionContext& context,
                       const std::function<Status(HeldIndex)>& work, Lane lane) {
  std::error_code ignored;
  // What an upload has staged spans the lanes, so no other may be in use while it is applied.
  if (lane && fs::exists(StagedFolder(fs::path(shelf_->settings().folder) / IndexName(order), std::nullopt), ignored)) {
    TAMP_TRY(Use(order, context, [&](HeldIndex whole) { return SettleStaged(whole, order.keys, context.cancelled); }));
  }
  for (int tries = 1;; ++tries) {
    TAMP_ASSIGN(const std::shared_ptr<OpenIndex> index, shelf_->Hold(order, lane, context.cancelled));
    Status status = index->Prepare();
    if (status.ok()) status = work({index->folder, *index->db, shelf_->settings(), lane});
    if (status.ok() || !index->folder.failed() || tries == kMaxTries) return status;
    LogWarning("rebuilding the key index of {}: {}", order.definition->config.name, status.message());
    // Whatever took the index may have taken the whole work folder.
    fs::create_directories(context.scratch_dir, ignored);
  }
}

void IndexStore::DeleteUnused() { shelf_->DeleteUnused(); }

Status WithIndex(const WorkOrder& order, const ExecutionContext& context, const std::function<Status(HeldIndex)>& work,
                 Lane lane) {
  if (context.key_indexes != nullptr) return context.key_indexes->Use(order, context, work, lane);
  return IndexStore({context.scratch_dir + "/key-index", context.memory_bytes / 8}).Use(order, context, work, lane);
}

}  // namespace tamp::keys
