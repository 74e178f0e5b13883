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
    const std::string name = entry->path().filename();
    if (name == "_delta_log") {
      return Invalid("{} is a Delta table, whose folder also holds replaced rows: name its live files", Quoted(folder));
    }
    if (!name.starts_with('.') && !name.starts_with('_')) paths.push_back(entry->path());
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
      found.warnings.push_back(fmt::format("{} is reached more than once, and is loaded once", Quoted(path)));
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

  FoundFiles found;

 private:
  std::set<std::pair<dev_t, ino_t>> seen_;
};

}  // namespace

Result<FoundFiles> FindFiles(const std::vector<std::string>& paths) {
  Finder finder;
  for (const std::string& path : paths) {
    TAMP_ASSIGN(const size_t count, finder.Add(path == "-" ? "/dev/stdin" : path, true));
    if (count == 0) return Invalid("folder {} holds no files to load", Quoted(path));
  }
  if (finder.found.files.empty()) return Invalid("there are no files to load");
  return std::move(finder.found);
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
