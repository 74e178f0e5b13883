#include "common/columnar/decompressed_file.h"

#include <algorithm>
#include <mutex>
#include <optional>

#include "common/columnar/inflater.h"

namespace tamp {
namespace {

std::optional<Inflater::Method> CompressionOf(std::string_view head) {
  if (head.starts_with("\x1f\x8b")) return Inflater::Method::kGzip;
  // The second is a skippable frame, with which pzstd starts.
  if (head.starts_with("\x28\xb5\x2f\xfd") || head.starts_with("\x50\x2a\x4d\x18")) return Inflater::Method::kZstandard;
  return std::nullopt;
}

// Keeps the two latest pieces, since readers step back a little, and a small file is then decompressed only once.
class DecompressedFile final : public FileReader {
 public:
  DecompressedFile(std::unique_ptr<Inflater> inflater, int64_t compressed_bytes, const std::atomic<bool>* cancelled)
      : inflater_(std::move(inflater)), compressed_bytes_(compressed_bytes), cancelled_(cancelled) {}

  Status Measure() {
    TAMP_TRY(Rewind());
    while (!ended_) TAMP_TRY(Advance());
    size_ = latest_offset_ + std::ssize(latest_);
    return {};
  }

  int64_t size() const override { return size_; }

  Status ReadAt(int64_t offset, std::span<char> into) const override {
    const std::lock_guard lock(mutex_);
    if (offset < latest_offset_ - std::ssize(earlier_)) TAMP_TRY(Rewind());
    while (!into.empty()) {
      if (offset >= latest_offset_ + std::ssize(latest_)) {
        if (ended_) return IoError("the file changed while it was being read");
        TAMP_TRY(Advance());
        continue;
      }
      const size_t count = offset < latest_offset_
                               ? earlier_.copy(into.data(), into.size(), earlier_.size() - (latest_offset_ - offset))
                               : latest_.copy(into.data(), into.size(), offset - latest_offset_);
      offset += static_cast<int64_t>(count);
      into = into.subspan(count);
    }
    return {};
  }

 private:
  static constexpr size_t kPieceBytes = size_t{512} << 10;

  Status Rewind() const {
    earlier_.clear();
    latest_.clear();
    latest_offset_ = 0;
    ended_ = false;
    return inflater_->Start(0, compressed_bytes_);
  }

  Status Advance() const {
    if (cancelled_ != nullptr && *cancelled_) return Cancelled("reading was cancelled");
    latest_offset_ += std::ssize(latest_);
    earlier_.swap(latest_);
    latest_.resize(kPieceBytes);
    const Result<size_t> count = inflater_->Read(latest_);
    latest_.resize(count.ok() ? *count : 0);
    ended_ = latest_.size() < kPieceBytes;
    return count.status();
  }

  std::unique_ptr<Inflater> inflater_;
  int64_t compressed_bytes_;
  const std::atomic<bool>* cancelled_;
  int64_t size_ = 0;

  mutable std::mutex mutex_;
  mutable std::string earlier_;
  mutable std::string latest_;
  mutable int64_t latest_offset_ = 0;
  mutable bool ended_ = false;
};

}  // namespace

bool IsCompressed(std::string_view head) { return CompressionOf(head).has_value(); }

Result<std::shared_ptr<FileReader>> Decompressed(std::shared_ptr<FileReader> file, const std::atomic<bool>* cancelled) {
  std::string head(std::min<int64_t>(4, file->size()), '\0');
  TAMP_TRY(file->ReadAt(0, head));
  const std::optional<Inflater::Method> method = CompressionOf(head);
  if (!method) return file;
  TAMP_ASSIGN(auto inflater, Inflater::Open(file, *method));
  auto content = std::make_shared<DecompressedFile>(std::move(inflater), file->size(), cancelled);
  TAMP_TRY(content->Measure());
  return content;
}

}  // namespace tamp
