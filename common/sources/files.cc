#include "common/sources/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace tamp::sources {
namespace {

constexpr int64_t kMaxWholeObjectBytes = 256 << 10;

Status SourceChanged(const std::string& name) { return Conflict("{} changed while it was being read", Quoted(name)); }

class LocalFile final : public SourceFile {
 public:
  explicit LocalFile(std::filesystem::path path) : path_(std::move(path)) {}
  LocalFile(const LocalFile&) = delete;
  LocalFile& operator=(const LocalFile&) = delete;
  ~LocalFile() override {
    if (descriptor_ >= 0) close(descriptor_);
  }

  Status Open() {
    for (auto part = path_.begin(); part != path_.end(); ++part) {
      // Without O_NONBLOCK, opening a named pipe would wait for a writer.
      const int kind = std::next(part) == path_.end() ? O_RDONLY | O_NONBLOCK | O_NOCTTY : O_PATH | O_DIRECTORY;
      const int next = openat(descriptor_, part->c_str(), kind | O_NOFOLLOW | O_CLOEXEC);
      if (next < 0) return LastFailure();
      if (descriptor_ >= 0) close(descriptor_);
      descriptor_ = next;
    }
    if (fstat(descriptor_, &opened_) != 0) return LastFailure();
    return S_ISREG(opened_.st_mode) ? Status() : Invalid("{} is not a regular file", Printable(path_.string()));
  }

  int64_t size() const override { return opened_.st_size; }

  Status ReadAt(int64_t offset, std::span<char> into) const override {
    while (!into.empty()) {
      const ssize_t count = pread(descriptor_, into.data(), into.size(), offset);
      if (count < 0 && errno == EINTR) continue;
      if (count <= 0) return count == 0 ? SourceChanged(path_.filename()) : LastFailure();
      offset += count;
      into = into.subspan(count);
    }
    return {};
  }

  Status CheckUnchanged() const override {
    struct stat now{};
    if (fstat(descriptor_, &now) != 0) return LastFailure();
    const bool same = now.st_size == opened_.st_size && now.st_mtim.tv_sec == opened_.st_mtim.tv_sec &&
                      now.st_mtim.tv_nsec == opened_.st_mtim.tv_nsec;
    return same ? Status() : SourceChanged(path_.filename());
  }

 private:
  // Never Io, which would be blamed on the deep store.
  Status LastFailure() const {
    const int error = errno;
    return {error == ENOENT ? Code::kNotFound : Code::kInvalid,
            fmt::format("cannot read {}: {}", Printable(path_.string()), std::generic_category().message(error))};
  }

  std::filesystem::path path_;
  int descriptor_ = AT_FDCWD;
  struct stat opened_{};
};

class ObjectFile final : public SourceFile {
 public:
  ObjectFile(std::shared_ptr<DeepStore> bucket, std::string key) : bucket_(std::move(bucket)), key_(std::move(key)) {}

  Status Open() {
    TAMP_ASSIGN(opened_, bucket_->Stat(key_));
    TAMP_ASSIGN(file_, bucket_->Open(key_));
    if (file_->size() > kMaxWholeObjectBytes) return {};
    TAMP_ASSIGN(std::string bytes, ReadWhole(*file_));
    TAMP_TRY(CheckUnchanged());
    whole_ = std::move(bytes);
    return {};
  }

  int64_t size() const override { return file_->size(); }

  Status ReadAt(int64_t offset, std::span<char> into) const override {
    if (!whole_ || offset < 0 || offset + std::ssize(into) > size()) return file_->ReadAt(offset, into);
    std::copy_n(whole_->begin() + offset, into.size(), into.begin());
    return {};
  }

  // Each read is a request of its own, which could meet another object.
  Status CheckUnchanged() const override {
    if (whole_) return {};
    TAMP_ASSIGN(const StoredFile now, bucket_->Stat(key_));
    return now.bytes == opened_.bytes && now.modified == opened_.modified ? Status() : SourceChanged(opened_.name);
  }

 private:
  std::shared_ptr<DeepStore> bucket_;
  std::string key_;
  StoredFile opened_;
  std::shared_ptr<FileReader> file_;
  std::optional<std::string> whole_;
};

}  // namespace

Result<std::shared_ptr<SourceFile>> OpenWithoutLinks(const std::filesystem::path& path) {
  auto file = std::make_shared<LocalFile>(path);
  TAMP_TRY(file->Open());
  return file;
}

Result<std::shared_ptr<SourceFile>> OpenObject(std::shared_ptr<DeepStore> bucket, std::string key) {
  auto file = std::make_shared<ObjectFile>(std::move(bucket), std::move(key));
  TAMP_TRY(file->Open());
  return file;
}

}  // namespace tamp::sources
