#include "common/s3/spool.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "common/base/text.h"
#include "common/columnar/scratch_file.h"

namespace tamp::s3 {
namespace {

constexpr int kMaxDownloads = 8;
// A second request for a file of this size takes longer than the rest of its bytes.
constexpr int64_t kSmallFileBytes = int64_t{512} << 10;

struct Block;

struct File {
  std::string path;
  int64_t bytes = 0;
  File* next = nullptr;  // In the plan.
  std::shared_ptr<FileReader> remote;
  std::map<int64_t, std::shared_ptr<Block>> blocks;  // By offset: those that are queued, on their way or on disk.
  std::mutex opening;
};

struct Block {
  File* file = nullptr;
  int64_t offset = 0;
  bool begun = false;
  bool read = false;
  std::optional<Status> outcome;
  size_t slot = 0;
  int readers = 0;
  int64_t last_use = 0;
};

// Parquet's readers begin with the magic bytes at either end, and the footer before the last 8 bytes.
bool IsGlance(int64_t file_bytes, int64_t offset, int64_t bytes) {
  constexpr int64_t kMagicBytes = 8;
  if (file_bytes <= kSmallFileBytes) return false;
  return offset + bytes <= kMagicBytes || (offset > 0 && offset + bytes >= file_bytes - kMagicBytes);
}

class Spool {
 public:
  Spool(DeepStore& remote, SpoolOptions options) : remote_(remote), options_(std::move(options)) {
    File* previous = nullptr;
    for (const PlannedFile& planned : options_.plan) {
      if (files_.contains(planned.path)) continue;
      File& file = Entry(planned.path);
      file.bytes = planned.bytes;
      if (previous != nullptr) previous->next = &file;
      previous = &file;
    }
  }

  ~Spool() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    queued_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  File& Entry(std::string_view path) {
    const std::lock_guard lock(mutex_);
    const auto [entry, is_new] = files_.try_emplace(std::string(path));
    if (is_new) entry->second.path = path;
    return entry->second;
  }

  // From then on the file's size is the store's word, not the plan's.
  Result<std::shared_ptr<FileReader>> OpenRemote(File& file) {
    const std::lock_guard opening(file.opening);
    if (file.remote) return file.remote;
    TAMP_ASSIGN(file.remote, remote_.Open(file.path));
    const std::lock_guard lock(mutex_);
    file.bytes = file.remote->size();
    return file.remote;
  }

  bool Holds(const File& file, int64_t offset) {
    const std::lock_guard lock(mutex_);
    return file.blocks.contains(FloorTo(offset, kBlockBytes));
  }

  // `into` lies within one block.
  Status Read(File& file, int64_t offset, std::span<char> into) {
    std::unique_lock lock(mutex_);
    if (!scratch_) {
      TAMP_ASSIGN(scratch_, ScratchFile::Create(options_.scratch_dir));
    }
    const std::shared_ptr<Block> block = Want(file, FloorTo(offset, kBlockBytes));
    if (!block->begun) queue_.push_front(block);
    if (!std::exchange(block->read, true)) WantNext(*block);
    ++block->readers;
    arrived_.wait(lock, [&] { return block->outcome.has_value(); });
    Status status = block->outcome.value_or(Status());
    lock.unlock();
    if (status.ok()) status = scratch_->Read(PlaceOf(*block) + offset - block->offset, into);
    lock.lock();
    --block->readers;
    return status;
  }

 private:
  static int64_t PlaceOf(const Block& block) { return static_cast<int64_t>(block.slot) * kBlockBytes; }

  std::shared_ptr<Block> Want(File& file, int64_t offset) {
    std::shared_ptr<Block>& block = file.blocks[offset];
    if (!block) {
      block = queue_.emplace_back(std::make_shared<Block>(Block{&file, offset}));
      if (std::ssize(threads_) < options_.downloads) threads_.emplace_back([this] { Download(); });
      queued_.notify_one();
    }
    block->last_use = ++uses_;
    return block;
  }

  void WantNext(const Block& block) {
    File* file = block.file;
    int64_t offset = block.offset;
    for (int ahead = 0; ahead < options_.blocks_ahead; ++ahead) {
      offset += kBlockBytes;
      if (offset >= file->bytes) {
        file = file->next;
        offset = 0;
      }
      if (file == nullptr) return;
      Want(*file, offset);
    }
  }

  void Download() {
    std::string buffer;
    std::unique_lock lock(mutex_);
    while (true) {
      queued_.wait(lock, [this] { return stopping_ || !queue_.empty(); });
      if (stopping_) return;
      const std::shared_ptr<Block> block = std::move(queue_.front());
      queue_.pop_front();
      if (std::exchange(block->begun, true)) continue;
      TakeSlot(block);
      lock.unlock();
      const Status fetched = Fetch(*block, buffer);
      lock.lock();
      Settle(*block, fetched);
      if (fetched.code() == Code::kIo) FailQueue(fetched);
      arrived_.notify_all();
    }
  }

  Status Fetch(const Block& block, std::string& buffer) {
    TAMP_ASSIGN(const auto remote, OpenRemote(*block.file));
    buffer.resize(static_cast<size_t>(std::clamp<int64_t>(remote->size() - block.offset, 0, kBlockBytes)));
    TAMP_TRY(remote->ReadAt(block.offset, buffer));
    return scratch_->Write(PlaceOf(block), buffer);
  }

  // A block that has failed is forgotten, so a later read tries anew.
  static void Settle(Block& block, const Status& outcome) {
    block.outcome = outcome;
    if (!outcome.ok()) block.file->blocks.erase(block.offset);
  }

  // Each would otherwise wait out a time-out of its own.
  void FailQueue(const Status& error) {
    for (const std::shared_ptr<Block>& block : std::exchange(queue_, {})) {
      if (!std::exchange(block->begun, true)) Settle(*block, error);
    }
  }

  void TakeSlot(const std::shared_ptr<Block>& block) {
    const auto claim = [](const std::shared_ptr<Block>& held) {
      return held->outcome && held->readers == 0 ? held->last_use : INT64_MAX;
    };
    const auto weakest = slots_.size() < options_.blocks ? slots_.end() : std::ranges::min_element(slots_, {}, claim);
    if (weakest == slots_.end() || claim(*weakest) == INT64_MAX) {
      block->slot = slots_.size();
      slots_.push_back(block);
      return;
    }
    const std::shared_ptr<Block> evicted = std::exchange(*weakest, block);
    block->slot = evicted->slot;
    if (evicted->outcome.value_or(Status()).ok()) evicted->file->blocks.erase(evicted->offset);
  }

  DeepStore& remote_;
  const SpoolOptions options_;

  std::mutex mutex_;
  std::condition_variable queued_;
  std::condition_variable arrived_;
  std::shared_ptr<ScratchFile> scratch_;
  std::map<std::string, File> files_;
  std::deque<std::shared_ptr<Block>> queue_;  // One that a reader waits for is in it again, at the front.
  std::vector<std::shared_ptr<Block>> slots_;
  int64_t uses_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

class SpooledReader final : public FileReader {
 public:
  SpooledReader(std::shared_ptr<Spool> spool, File& file, std::shared_ptr<FileReader> remote)
      : spool_(std::move(spool)), file_(file), remote_(std::move(remote)) {}

  int64_t size() const override { return remote_->size(); }

  Status ReadAt(int64_t offset, std::span<char> into) const override {
    const bool past_end = offset + std::ssize(into) > size();
    if (past_end || (IsGlance(size(), offset, std::ssize(into)) && !spool_->Holds(file_, offset))) {
      return remote_->ReadAt(offset, into);
    }
    while (!into.empty()) {
      const auto count = static_cast<size_t>(std::min(std::ssize(into), kBlockBytes - offset % kBlockBytes));
      TAMP_TRY(spool_->Read(file_, offset, into.first(count)));
      offset += static_cast<int64_t>(count);
      into = into.subspan(count);
    }
    return {};
  }

 private:
  std::shared_ptr<Spool> spool_;
  File& file_;
  std::shared_ptr<FileReader> remote_;
};

class SpooledStore final : public DeepStore {
 public:
  SpooledStore(DeepStore& remote, SpoolOptions options)
      : remote_(remote), spool_(std::make_shared<Spool>(remote, std::move(options))) {}

  Result<std::shared_ptr<FileReader>> Open(std::string_view path) override {
    File& file = spool_->Entry(path);
    TAMP_ASSIGN(auto remote, spool_->OpenRemote(file));
    return std::make_shared<SpooledReader>(spool_, file, std::move(remote));
  }

  std::string Uri(std::string_view path) const override { return remote_.Uri(path); }
  Result<std::unique_ptr<FileWriter>> Create(std::string_view path) override { return remote_.Create(path); }
  Status Replace(std::string_view path, std::string_view bytes) override { return remote_.Replace(path, bytes); }
  Result<StoredFile> Stat(std::string_view path) override { return remote_.Stat(path); }
  Result<Listing> List(std::string_view folder) override { return remote_.List(folder); }
  Status DeleteFolder(std::string_view path) override { return remote_.DeleteFolder(path); }

  // A job that fails deletes all that it wrote, and must not wait out a time-out for each file.
  Status Delete(std::string_view path) override {
    if (deletes_fail_) return IoError("{} is left for the sweeper", Printable(Uri(path)));
    Status deleted = remote_.Delete(path);
    if (deleted.code() == Code::kIo) deletes_fail_ = true;
    return deleted;
  }

 private:
  DeepStore& remote_;
  std::shared_ptr<Spool> spool_;
  std::atomic<bool> deletes_fail_ = false;
};

}  // namespace

std::shared_ptr<DeepStore> Spooled(DeepStore& remote, SpoolOptions options) {
  return std::make_shared<SpooledStore>(remote, std::move(options));
}

int DownloadsWithin(int64_t memory_bytes) {
  return static_cast<int>(std::clamp<int64_t>(memory_bytes / 8 / kBlockBytes, 1, kMaxDownloads));
}

int64_t MemoryBesideTransfers(int64_t memory_bytes) { return memory_bytes - memory_bytes / 4; }

}  // namespace tamp::s3
