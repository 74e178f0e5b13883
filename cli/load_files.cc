#include "cli/load_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <set>

namespace tamp::cli {
namespace {

namespace fs = std::filesystem;

std::error_code LastError() { return {errno, std::generic_category()}; }

Status CannotRead(const std::string& path, const std::error_code& error) {
  return IoError("cannot read {}: {}", Quoted(path), error.message());
}

std::optional<uint64_t> SizeOf(const struct stat& info) {
  return S_ISREG(info.st_mode) ? std::optional<uint64_t>(info.st_size) : std::nullopt;
}

Result<std::vector<std::string>> VisibleEntries(const std::string& folder) {
  std::vector<std::string> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    TAMP_ASSIGN(const bool wanted, IsInput(folder, entry->path().filename()));
    if (wanted) paths.push_back(entry->path());
  }
  if (error) return CannotRead(folder, error);
  std::ranges::sort(paths);
  return paths;
}

class Finder {
 public:
  // Returns how many files and repeats lie at `path`.
  Result<size_t> Add(const std::string& path, bool named_by_user) {
    struct stat info{};
    if (stat(path.c_str(), &info) != 0 || access(path.c_str(), R_OK) != 0) return CannotRead(path, LastError());
    // This also ends a loop of symbolic links.
    if (!seen_.emplace(info.st_dev, info.st_ino).second) {
      WarnOfRepeat(path);
      return size_t{1};
    }
    if (!S_ISDIR(info.st_mode)) {
      if (!S_ISREG(info.st_mode) && !named_by_user) return Invalid("{} is not an ordinary file", Quoted(path));
      found.files.push_back({path, SizeOf(info)});
      return size_t{1};
    }
    TAMP_ASSIGN(const std::vector<std::string> entries, VisibleEntries(path));
    size_t count = 0;
    for (const std::string& entry : entries) {
      TAMP_ASSIGN(const size_t within, Add(entry, false));
      count += within;
    }
    return count;
  }

  Status AddObjects(const std::string& uri, S3Sources& s3) {
    TAMP_ASSIGN(const std::vector<s3::PlannedFile> objects, s3.Find(uri));
    for (const s3::PlannedFile& object : objects) {
      if (seen_objects_.insert(object.path).second) {
        found.files.push_back({object.path, object.bytes, &s3});
      } else {
        WarnOfRepeat(object.path);
      }
    }
    return {};
  }

  FoundFiles found;

 private:
  void WarnOfRepeat(const std::string& path) {
    found.warnings.push_back(fmt::format("{} is reached more than once, and is loaded once", Quoted(path)));
  }

  std::set<std::pair<dev_t, ino_t>> seen_;
  std::set<std::string> seen_objects_;
};

// It fails, before its last bytes, if the object is replaced while it is read.
class ObjectSource : public http::ByteSource {
 public:
  ObjectSource(LocalFile file, std::shared_ptr<FileReader> object)
      : file_(std::move(file)), object_(std::move(object)) {}

  Result<size_t> Read(std::span<char> into) override {
    const int64_t count = std::min(std::ssize(into), object_->size() - position_);
    if (count == 0) return size_t{0};
    TAMP_TRY(object_->ReadAt(position_, into.first(static_cast<size_t>(count))));
    position_ += count;
    if (position_ == object_->size()) TAMP_TRY(file_.s3->CheckUnchanged(file_.path));
    return static_cast<size_t>(count);
  }

  std::optional<uint64_t> size() const override { return object_->size(); }

 private:
  LocalFile file_;
  std::shared_ptr<FileReader> object_;
  int64_t position_ = 0;
};

}  // namespace

Result<bool> IsInput(const std::string& folder, const std::string& name) {
  if (name == "_delta_log") {
    return Invalid("{} is a Delta table, whose folder also holds replaced rows: name its live files", Quoted(folder));
  }
  return !name.starts_with('.') && !name.starts_with('_');
}

Result<FoundFiles> FindFiles(const std::vector<std::string>& paths, S3Sources* s3) {
  Finder finder;
  for (const std::string& path : paths) {
    if (s3 != nullptr && s3::IsUri(path)) {
      TAMP_TRY(finder.AddObjects(path, *s3));
      continue;
    }
    TAMP_ASSIGN(const size_t count, finder.Add(path == "-" ? "/dev/stdin" : path, true));
    if (count == 0) return Invalid("folder {} holds no files to load", Quoted(path));
  }
  if (finder.found.files.empty()) return Invalid("there are no files to load");
  return std::move(finder.found);
}

Result<std::unique_ptr<http::ByteSource>> OpenBody(const LocalFile& file) {
  if (file.s3 != nullptr) {
    TAMP_ASSIGN(auto object, file.s3->Open(file.path));
    return std::make_unique<ObjectSource>(file, std::move(object));
  }
  TAMP_ASSIGN(FileSource local, FileSource::Open(file.path));
  return std::make_unique<FileSource>(std::move(local));
}

Result<FileSource> FileSource::Open(const std::string& path) {
  Handle file(std::fopen(path.c_str(), "rbe"), std::fclose);
  struct stat info{};
  if (!file || fstat(fileno(file.get()), &info) != 0) return IoError("cannot open it: {}", LastError().message());
  return FileSource(std::move(file), SizeOf(info));
}

Result<size_t> FileSource::Read(std::span<char> into) {
  const ssize_t count = TEMP_FAILURE_RETRY(read(fileno(file_.get()), into.data(), into.size()));
  if (count < 0) return IoError("cannot read it: {}", LastError().message());
  position_ += static_cast<uint64_t>(count);
  if (size_ && (count == 0 || position_ >= *size_)) {
    struct stat info{};
    if (fstat(fileno(file_.get()), &info) != 0 || SizeOf(info) != size_) {
      return IoError("its size changed while it was being sent");
    }
  }
  return static_cast<size_t>(count);
}

}  // namespace tamp::cli
