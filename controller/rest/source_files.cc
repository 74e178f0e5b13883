#include "controller/rest/source_files.h"

#include <algorithm>

#include "common/s3/failures.h"
#include "common/s3/store.h"
#include "common/sources/files.h"
#include "controller/settings.h"

namespace tamp::controller {
namespace {

Status AsSourceError(const Status& status) {
  if (status.code() != Code::kIo) return status;
  return {s3::IsOutage(status) ? Code::kUnavailable : Code::kInvalid, status.message()};
}

class SourceUpload final : public http::Upload {
 public:
  SourceUpload(std::shared_ptr<SourceFile> file, std::string name) : file_(std::move(file)), name_(std::move(name)) {}

  const std::string& file_name() const override { return name_; }

  Result<size_t> Read(std::span<char> into) override {
    into = into.first(static_cast<size_t>(std::min<int64_t>(std::ssize(into), file_->size() - offset_)));
    TAMP_TRY(AsSourceError(into.empty() ? file_->CheckUnchanged() : file_->ReadAt(offset_, into)));
    offset_ += std::ssize(into);
    return into.size();
  }

 private:
  std::shared_ptr<SourceFile> file_;
  std::string name_;
  int64_t offset_ = 0;
};

Result<std::unique_ptr<http::Upload>> OpenLocalSource(const sources::Rules& rules, bool allowed, std::string_view uri) {
  if (!allowed && !rules.roots.empty())
    return Invalid("local files are refused while {} is false", kAllowLocalFilesKey);
  const Result<std::filesystem::path> path = sources::AdmitLocal(rules, uri);
  if (rules.roots.empty()) return Invalid("{}. {} alone opens none", path.status().message(), kAllowLocalFilesKey);
  TAMP_TRY(path);
  TAMP_ASSIGN(auto file, sources::OpenWithoutLinks(*path));
  return std::make_unique<SourceUpload>(std::move(file), path->filename());
}

Result<std::unique_ptr<http::Upload>> OpenObjectSource(const sources::Rules& rules, std::string_view uri,
                                                       const StringMap& asked) {
  TAMP_ASSIGN(const sources::S3Source source, sources::AdmitS3(rules, uri, asked));
  const std::string& key = source.address.key;
  if (key.empty() || uri.ends_with('/')) return Invalid("{} is a folder: name one object", Quoted(uri));
  TAMP_ASSIGN(auto bucket, s3::OpenStore(std::string(s3::kScheme) + source.address.bucket, source.settings));
  auto file = sources::OpenObject(std::move(bucket), key);
  TAMP_TRY(AsSourceError(file.status()));
  return std::make_unique<SourceUpload>(std::move(*file), key.substr(key.rfind('/') + 1));
}

}  // namespace

Result<std::unique_ptr<http::Upload>> OpenSourceFile(const sources::Rules& rules, bool allows_local,
                                                     const std::string& uri, StringMap& options) {
  StringMap asked;
  for (const auto& [key, value] : options) {
    if (key.starts_with(sources::kFileSystemPrefix)) asked[key] = value;
  }
  for (const auto& [key, value] : asked) options.erase(key);
  if (s3::IsUri(uri)) return OpenObjectSource(rules, uri, asked);
  if (uri.starts_with("file:")) return OpenLocalSource(rules, allows_local, uri);
  return Invalid("sourceURIStr must begin with s3:// or file:/");
}

}  // namespace tamp::controller
