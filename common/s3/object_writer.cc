#include "common/s3/object_writer.h"

#include <arrow/filesystem/filesystem.h>
#include <arrow/io/interfaces.h>

#include <algorithm>
#include <future>
#include <mutex>
#include <vector>

#include "common/base/checksum.h"
#include "common/base/text.h"
#include "common/columnar/scratch_file.h"

namespace tamp::s3 {
namespace {

using Stream = std::shared_ptr<arrow::io::OutputStream>;

constexpr int64_t kBufferBytes = int64_t{256} << 10;

// Arrow completes the upload of a stream that is destroyed while open, which would publish half a file. So a stream
// whose abort has failed is kept until one succeeds, or for good.
class Unaborted {
 public:
  static Unaborted& Instance() {
    static auto* const instance = new Unaborted;
    return *instance;
  }

  void Abort(Stream stream) {
    if (stream->Abort().ok()) return;
    const std::lock_guard lock(mutex_);
    streams_.insert(streams_.begin(), std::move(stream));
  }

  void TryOne() {
    std::unique_lock lock(mutex_);
    if (streams_.empty()) return;
    Stream stream = std::move(streams_.back());
    streams_.pop_back();
    lock.unlock();
    Abort(std::move(stream));
  }

 private:
  std::mutex mutex_;
  std::vector<Stream> streams_;
};

struct Part {
  std::shared_ptr<ScratchFile> file;  // Null while all is in `tail`.
  int64_t filed_bytes = 0;
  std::string tail;

  int64_t bytes() const { return filed_bytes + std::ssize(tail); }
};

class ObjectWriter final : public FileWriter {
 public:
  ObjectWriter(std::shared_ptr<Bucket> bucket, std::string path, bool replaces)
      : bucket_(std::move(bucket)), path_(std::move(path)), replaces_(replaces) {}

  ~ObjectWriter() override {
    if (upload_.valid()) upload_.wait();
    if (stream_ && !stream_->closed()) Unaborted::Instance().Abort(std::move(stream_));
  }

  Status Append(std::string_view bytes) override {
    checksum_.Add(bytes);
    size_ += std::ssize(bytes);
    while (!bytes.empty() && failure_.ok()) {
      const std::string_view piece = bytes.substr(0, kBufferBytes - part_.tail.size());
      part_.tail += piece;
      bytes.remove_prefix(piece.size());
      if (std::ssize(part_.tail) == kBufferBytes) failure_ = FileTail();
    }
    return failure_;
  }

  Result<FileDigest> Finish() override {
    if (failure_.ok()) failure_ = Complete();
    TAMP_TRY(failure_);
    Unaborted::Instance().TryOne();
    return FileDigest{size_, checksum_.value()};
  }

 private:
  Status FileTail() {
    static_assert(kPartBytes % kBufferBytes == 0);
    if (!part_.file) {
      TAMP_ASSIGN(part_.file, ScratchFile::Create(bucket_->settings().scratch_dir));
    }
    TAMP_TRY(part_.file->Write(part_.filed_bytes, part_.tail));
    part_.filed_bytes += kBufferBytes;
    part_.tail.clear();
    if (part_.bytes() < kPartBytes) return {};
    TAMP_TRY(AwaitUpload());
    upload_ = std::async(std::launch::async, [this, part = std::exchange(part_, {})] {
      const std::lock_guard turn(bucket_->upload_turns());
      return Send(part);
    });
    return {};
  }

  Status AwaitUpload() { return upload_.valid() ? upload_.get() : Status(); }

  // Arrow uploads the part as soon as it is full.
  Status Send(const Part& part) {
    if (!stream_) {
      const auto opened = bucket_->files().OpenOutputStream(path_);
      TAMP_TRY(Check(opened.status()));
      stream_ = *opened;
    }
    std::string piece(part.file ? kBufferBytes : 0, '\0');
    for (int64_t offset = 0; offset < part.filed_bytes; offset += kBufferBytes) {
      TAMP_TRY(part.file->Read(offset, piece));
      TAMP_TRY(Check(stream_->Write(piece)));
    }
    return Check(stream_->Write(part.tail));
  }

  Status Complete() {
    TAMP_TRY(AwaitUpload());
    std::unique_lock turn(bucket_->upload_turns(), std::defer_lock);
    if (part_.file) turn.lock();
    if (!replaces_) TAMP_TRY(CheckAbsent());
    TAMP_TRY(Send(std::exchange(part_, {})));
    return Check(stream_->Close());
  }

  // Arrow cannot send a conditional PUT.
  Status CheckAbsent() {
    const Status found = bucket_->Head(path_).status();
    if (found.ok()) return Conflict("cannot create {}{}: it exists", kScheme, Printable(path_));
    return found.code() == Code::kNotFound ? Status() : found;
  }

  Status Check(const arrow::Status& status) { return bucket_->Check(status, "write", path_); }

  const std::shared_ptr<Bucket> bucket_;
  const std::string path_;
  const bool replaces_;
  RunningChecksum checksum_;
  int64_t size_ = 0;
  Status failure_;
  Part part_;
  Stream stream_;  // It belongs to `upload_` while that runs.
  std::future<Status> upload_;
};

}  // namespace

std::unique_ptr<FileWriter> MakeObjectWriter(std::shared_ptr<Bucket> bucket, std::string path, bool replaces) {
  return std::make_unique<ObjectWriter>(std::move(bucket), std::move(path), replaces);
}

}  // namespace tamp::s3
