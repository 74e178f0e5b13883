#include "controller/rest/source_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "common/s3/failures.h"
#include "common/s3/store.h"
#include "controller/settings.h"

namespace tamp::controller {
namespace {

using LocalPath = std::filesystem::path;

// It goes by the name alone, so it holds for any deep store, and under any other name for its bucket or mount.
Status CheckNotPrivate(std::string path) {
  std::ranges::replace(path, '\\', '/');
  for (const std::string& part : Split(path, '/')) {
    if (EqualsIgnoreCase(Trim(part), "_tamp"))
      return Invalid("files under _tamp/ are a deep store's own, and cannot be loaded");
  }
  return {};
}

Status SourceChanged(const std::string& name) { return Conflict("{} changed while it was being read", Quoted(name)); }

class LocalSource final : public http::Upload {
 public:
  explicit LocalSource(LocalPath path) : path_(std::move(path)), name_(path_.filename()) {}
  LocalSource(const LocalSource&) = delete;
  LocalSource& operator=(const LocalSource&) = delete;
  ~LocalSource() override {
    if (descriptor_ >= 0) close(descriptor_);
  }

  // Follows no link, so one that was put in since the path was checked cannot lead elsewhere.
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

  const std::string& file_name() const override { return name_; }

  Result<size_t> Read(std::span<char> into) override {
    const ssize_t count = read(descriptor_, into.data(), into.size());
    struct stat now{};
    if (count < 0 || fstat(descriptor_, &now) != 0) return LastFailure();
    const bool same = now.st_size == opened_.st_size && now.st_mtim.tv_sec == opened_.st_mtim.tv_sec &&
                      now.st_mtim.tv_nsec == opened_.st_mtim.tv_nsec;
    if (!same) return SourceChanged(name_);
    return static_cast<size_t>(count);
  }

 private:
  Status LastFailure() const {
    const int error = errno;
    return {error == ENOENT ? Code::kNotFound : Code::kInvalid,
            fmt::format("cannot read {}: {}", Printable(path_.string()), std::generic_category().message(error))};
  }

  LocalPath path_;
  std::string name_;
  int descriptor_ = AT_FDCWD;
  struct stat opened_{};
};

bool LiesUnderAny(const LocalPath& path, const std::vector<std::string>& folders) {
  return std::ranges::any_of(folders, [&](const LocalPath& folder) {
    return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
  });
}

// Of file:/path, file:///path or file://localhost/path.
Result<std::string> PathOfFileUri(std::string_view uri) {
  std::string_view rest = uri.substr(uri.find(':') + 1);
  if (rest.starts_with("//")) rest.remove_prefix(rest.starts_with("//localhost/") ? sizeof "//localhost" - 1 : 2);
  std::optional<std::string> path = PercentDecode(rest);
  if (!path || !path->starts_with('/') || path->find('\0') != std::string::npos) {
    return Invalid("a local file is file:///ABSOLUTE/PATH, with no host, and with %25 for a percent sign");
  }
  return std::move(*path);
}

Result<std::unique_ptr<http::Upload>> OpenLocalSource(const SourceRules& rules, bool allowed, std::string_view uri) {
  if (rules.roots.empty()) {
    return Invalid(
        "local files are refused: start the controller with --ingest-roots, naming the folders that it may read. {} "
        "alone opens none",
        kAllowLocalFilesKey);
  }
  if (!allowed) return Invalid("local files are refused while {} is false", kAllowLocalFilesKey);
  TAMP_ASSIGN(const std::string given, PathOfFileUri(uri));
  std::error_code error;
  const LocalPath path = std::filesystem::weakly_canonical(given, error);
  // One message, so that it tells nothing of what exists outside.
  if (error || !LiesUnderAny(path, rules.roots)) {
    return Invalid("{} does not lead to a file under the controller's --ingest-roots", Quoted(given));
  }
  TAMP_TRY(CheckNotPrivate(given));
  TAMP_TRY(CheckNotPrivate(path));
  if (LiesUnderAny(path, rules.closed)) return Invalid("{} is the server's own, and cannot be loaded", Quoted(given));
  auto source = std::make_unique<LocalSource>(path);
  TAMP_TRY(source->Open());
  return std::unique_ptr<http::Upload>(std::move(source));
}

Status AsSourceError(const Status& status) {
  if (status.code() != Code::kIo) return status;
  return {s3::IsOutage(status) ? Code::kUnavailable : Code::kInvalid, status.message()};
}

class ObjectSource final : public http::Upload {
 public:
  ObjectSource(std::shared_ptr<DeepStore> bucket, std::string key) : bucket_(std::move(bucket)), key_(std::move(key)) {}

  Status Open() {
    TAMP_ASSIGN(opened_, bucket_->Stat(key_));
    TAMP_ASSIGN(file_, bucket_->Open(key_));
    return {};
  }

  const std::string& file_name() const override { return opened_.name; }

  Result<size_t> Read(std::span<char> into) override {
    into = into.first(static_cast<size_t>(std::min<int64_t>(std::ssize(into), file_->size() - offset_)));
    TAMP_TRY(AsSourceError(into.empty() ? CheckUnchanged() : file_->ReadAt(offset_, into)));
    offset_ += std::ssize(into);
    return into.size();
  }

 private:
  // Each read is a request of its own, which could meet another object.
  Status CheckUnchanged() const {
    TAMP_ASSIGN(const StoredFile now, bucket_->Stat(key_));
    return now.bytes == opened_.bytes && now.modified == opened_.modified ? Status() : SourceChanged(opened_.name);
  }

  std::shared_ptr<DeepStore> bucket_;
  std::string key_;
  StoredFile opened_;
  std::shared_ptr<FileReader> file_;
  int64_t offset_ = 0;
};

// The server signs with its own credentials, so a caller has no say in where requests go. No message repeats a value.
Result<s3::Settings> SettingsForCaller(s3::Settings settings, const StringMap& asked) {
  for (const auto& [key, value] : asked) {
    if (key == "input.fs.className" || value.empty()) continue;
    if (key == "input.fs.prop.region") {
      // On AWS it becomes part of the host's name.
      if (!s3::CheckRegion(value).ok() || value.find('.') != std::string::npos)
        return Invalid("{} is not a region", key);
      settings.region = value;
    } else if (key == "input.fs.prop.endpoint") {
      const Result<std::string> endpoint = s3::CheckEndpoint(value);
      if (!endpoint.ok() || *endpoint != settings.endpoint)
        return Invalid("{} must be absent, or the controller's own --s3-endpoint", key);
    } else {
      return Invalid("{} is not supported: S3 is read with the controller's own credentials and settings", Quoted(key));
    }
  }
  return settings;
}

Result<std::unique_ptr<http::Upload>> OpenObjectSource(const SourceRules& rules, std::string_view uri,
                                                       const StringMap& asked) {
  TAMP_ASSIGN(const s3::Address address, s3::ParseUri(uri));
  if (address.key.empty() || uri.ends_with('/')) return Invalid("{} is a folder: name one object", Quoted(uri));
  TAMP_TRY(CheckNotPrivate(std::string(uri)));
  TAMP_TRY(rules.s3);
  TAMP_ASSIGN(const s3::Settings settings, SettingsForCaller(*rules.s3, asked));
  TAMP_ASSIGN(auto bucket, s3::OpenStore(std::string(s3::kScheme) + address.bucket, settings));
  auto source = std::make_unique<ObjectSource>(std::move(bucket), address.key);
  TAMP_TRY(AsSourceError(source->Open()));
  return std::unique_ptr<http::Upload>(std::move(source));
}

}  // namespace

Result<std::unique_ptr<http::Upload>> OpenSourceFile(const SourceRules& rules, bool allows_local,
                                                     const std::string& uri, StringMap& options) {
  StringMap asked;
  for (const auto& [key, value] : options) {
    if (key.starts_with("input.fs.")) asked[key] = value;
  }
  for (const auto& [key, value] : asked) options.erase(key);
  if (s3::IsUri(uri)) return OpenObjectSource(rules, uri, asked);
  if (uri.starts_with("file:")) return OpenLocalSource(rules, allows_local, uri);
  return Invalid("sourceURIStr must begin with s3:// or file:/");
}

}  // namespace tamp::controller
