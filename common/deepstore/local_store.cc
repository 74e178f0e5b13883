#include "common/deepstore/local_store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <future>
#include <system_error>

#include "common/base/checksum.h"
#include "common/base/ids.h"
#include "common/base/text.h"
#include "common/deepstore/paths.h"

namespace tamp {
namespace {

namespace fs = std::filesystem;

Status LastError(std::string_view action, const std::string& path) {
  const int error = errno;
  const Code code = error == ENOENT ? Code::kNotFound : error == EEXIST ? Code::kConflict : Code::kIo;
  return {code, fmt::format("cannot {} {}: {}", action, Printable(path), std::generic_category().message(error))};
}

class Descriptor {
 public:
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }
  int get() const { return fd_; }

 private:
  int fd_;
};

Status SyncFolder(const fs::path& folder) {
  const Descriptor fd(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (fd.get() < 0 || fsync(fd.get()) != 0) return LastError("sync", folder);
  return {};
}

// A new folder survives a power cut only once its parent is synced too.
Status CreateFolders(const fs::path& folder) {
  std::error_code ignored;
  if (fs::is_directory(folder, ignored)) return {};
  TAMP_TRY(CreateFolders(folder.parent_path()));
  if (mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) return LastError("create the folder", folder);
  return SyncFolder(folder.parent_path());
}

StoredFile Describe(const fs::path& file, const struct stat& info) {
  return {file.filename(), info.st_size, FromEpochMs(info.st_mtim.tv_sec * 1000 + info.st_mtim.tv_nsec / 1'000'000)};
}

// It ends as the file's name does, which tells the sweeper whose it is.
fs::path TemporaryFor(const fs::path& file) {
  constexpr size_t kMaxNameBytes = 200;
  const std::string name = file.filename();
  const std::string tail = name.substr(name.size() - std::min(name.size(), kMaxNameBytes));
  return file.parent_path() / fmt::format(".{}.{}.tmp", IdSource::FromEntropy().ShortId(), tail);
}

class LocalReader final : public FileReader {
 public:
  LocalReader(Descriptor fd, std::string path, int64_t size)
      : fd_(std::move(fd)), path_(std::move(path)), size_(size) {}

  int64_t size() const override { return size_; }

  Status ReadAt(int64_t offset, std::span<char> into) const override {
    while (!into.empty()) {
      const ssize_t count = pread(fd_.get(), into.data(), into.size(), offset);
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) return LastError("read", path_);
      if (count == 0) return Corrupt("{} ends early, at byte {}", Printable(path_), offset);
      offset += count;
      into = into.subspan(static_cast<size_t>(count));
    }
    return {};
  }

 private:
  Descriptor fd_;
  std::string path_;
  int64_t size_;
};

class LocalWriter final : public FileWriter {
 public:
  LocalWriter(Descriptor fd, fs::path temporary, fs::path path, bool replaces)
      : fd_(std::move(fd)), temporary_(std::move(temporary)), path_(std::move(path)), replaces_(replaces) {}
  ~LocalWriter() override { unlink(temporary_.c_str()); }

  Status Append(std::string_view bytes) override {
    checksum_.Add(bytes);
    while (!bytes.empty()) {
      const ssize_t count = write(fd_.get(), bytes.data(), bytes.size());
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) return LastError("write", path_);
      size_ += count;
      bytes.remove_prefix(static_cast<size_t>(count));
    }
    return SyncBehind();
  }

  Result<FileDigest> Finish() override {
    TAMP_TRY(AwaitSync());
    if (fsync(fd_.get()) != 0) return LastError("sync", path_);
    TAMP_TRY(Rename());
    TAMP_TRY(SyncFolder(path_.parent_path()));
    return FileDigest{size_, checksum_.value()};
  }

 private:
  static constexpr int64_t kWriteBehindBytes = int64_t{8} << 20;

  // The disk works while we compute, so that the last sync is short. Only a real sync also empties the disk's cache.
  Status SyncBehind() {
    if (size_ - syncing_ < kWriteBehindBytes) return {};
    if (sync_.valid() && sync_.wait_for(std::chrono::seconds(0)) == std::future_status::timeout) return {};
    TAMP_TRY(AwaitSync());
    syncing_ = size_;
    sync_ = std::async(std::launch::async | std::launch::deferred,
                       [this] { return fdatasync(fd_.get()) == 0 ? Status() : LastError("sync", path_); });
    return {};
  }

  // The system tells of a failed write only once, so that answer is kept.
  Status AwaitSync() {
    if (sync_.valid() && synced_.ok()) synced_ = sync_.get();
    return synced_;
  }

  Status Rename() {
    if (replaces_) return rename(temporary_.c_str(), path_.c_str()) == 0 ? Status() : LastError("replace", path_);
    if (renameat2(AT_FDCWD, temporary_.c_str(), AT_FDCWD, path_.c_str(), RENAME_NOREPLACE) == 0) return {};
    // NFS lacks that flag, but has hard links.
    if (errno != EINVAL || link(temporary_.c_str(), path_.c_str()) != 0) return LastError("create", path_);
    unlink(temporary_.c_str());
    return {};
  }

  Descriptor fd_;
  fs::path temporary_;
  fs::path path_;
  bool replaces_;
  RunningChecksum checksum_;
  int64_t size_ = 0;
  int64_t syncing_ = 0;
  Status synced_;
  std::future<Status> sync_;  // Last, as destroying it waits for the thread that uses the others.
};

class LocalStore final : public DeepStore {
 public:
  explicit LocalStore(std::string root) : root_(std::move(root)) {}

  std::string Uri(std::string_view path) const override { return path.empty() ? root_ : root_ / path; }

  Result<std::shared_ptr<FileReader>> Open(std::string_view path) override {
    TAMP_ASSIGN(const fs::path file, Resolve(path));
    return OpenLocalFile(file);
  }

  Result<std::unique_ptr<FileWriter>> Create(std::string_view path) override { return Begin(path, /*replaces=*/false); }

  Status Replace(std::string_view path, std::string_view bytes) override {
    TAMP_ASSIGN(const auto file, Begin(path, /*replaces=*/true));
    TAMP_TRY(file->Append(bytes));
    return file->Finish().status();
  }

  Result<StoredFile> Stat(std::string_view path) override {
    TAMP_ASSIGN(const fs::path file, Resolve(path));
    struct stat info{};
    if (stat(file.c_str(), &info) != 0) return LastError("open", file);
    return Describe(file, info);
  }

  Result<Listing> List(std::string_view folder) override {
    TAMP_ASSIGN(const fs::path path, folder.empty() ? Result<fs::path>(root_) : Resolve(folder));
    Listing listing;
    std::error_code error;
    for (fs::directory_iterator entry(path, error), end; !error && entry != end; entry.increment(error)) {
      struct stat info{};
      if (lstat(entry->path().c_str(), &info) != 0) {
        if (errno != ENOENT) return LastError("list", entry->path());
      } else if (S_ISREG(info.st_mode)) {
        listing.files.push_back(Describe(entry->path(), info));
      } else if (S_ISDIR(info.st_mode)) {
        listing.folders.push_back(entry->path().filename());
      }
    }
    if (error && error != std::errc::no_such_file_or_directory) {
      return IoError("cannot list {}: {}", Printable(path.string()), error.message());
    }
    std::ranges::sort(listing.files, {}, &StoredFile::name);
    std::ranges::sort(listing.folders);
    return listing;
  }

  Status Delete(std::string_view path) override {
    TAMP_ASSIGN(const fs::path file, Resolve(path));
    if (unlink(file.c_str()) != 0 && errno != ENOENT) return LastError("delete", file);
    return {};
  }

  Status DeleteFolder(std::string_view path) override {
    TAMP_ASSIGN(const fs::path folder, Resolve(path));
    std::error_code error;
    fs::remove_all(folder, error);
    if (error) return IoError("cannot delete {}: {}", Printable(folder.string()), error.message());
    return {};
  }

 private:
  Result<std::unique_ptr<FileWriter>> Begin(std::string_view path, bool replaces) const {
    TAMP_ASSIGN(fs::path file, Resolve(path));
    TAMP_TRY(CreateFolders(file.parent_path()));
    fs::path temporary = TemporaryFor(file);
    Descriptor fd(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (fd.get() < 0) return LastError("create", file);
    return std::make_unique<LocalWriter>(std::move(fd), std::move(temporary), std::move(file), replaces);
  }

  Result<fs::path> Resolve(std::string_view path) const {
    TAMP_TRY(CheckStorePath(path));
    return root_ / path;
  }

  fs::path root_;
};

}  // namespace

std::shared_ptr<DeepStore> MakeLocalStore(std::string root) {
  while (root.size() > 1 && root.ends_with('/')) root.pop_back();
  return std::make_shared<LocalStore>(std::move(root));
}

Result<std::shared_ptr<FileReader>> OpenLocalFile(const std::string& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  Descriptor fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat info{};
  if (fd.get() < 0 || fstat(fd.get(), &info) != 0) return LastError("open", path);
  if (!S_ISREG(info.st_mode)) return Invalid("{} is not a regular file", Printable(path));
  return std::make_shared<LocalReader>(std::move(fd), path, info.st_size);
}

}  // namespace tamp
