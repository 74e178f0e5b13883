#include "cli/s3_sources.h"

#include <algorithm>

#include "cli/load_files.h"
#include "common/s3/store.h"

namespace tamp::cli {

Result<S3Sources::Bucket*> S3Sources::Connect(const std::string& name) {
  TAMP_TRY(settings_);
  if (!buckets_.contains(name)) {
    TAMP_ASSIGN(auto store, s3::OpenStore(std::string(s3::kScheme) + name, *settings_));
    buckets_[name] = {store, store};
  }
  return &buckets_.at(name);
}

Result<std::vector<s3::PlannedFile>> S3Sources::Find(const std::string& uri) {
  TAMP_ASSIGN(const s3::Address address, s3::ParseUri(uri));
  TAMP_ASSIGN(Bucket* const bucket, Connect(address.bucket));
  if (!address.key.empty() && !uri.ends_with('/')) {
    const Result<StoredFile> file = bucket->store->Stat(address.key);
    if (file.ok()) return std::vector{Add(*bucket, address.key, *file)};
    if (file.status().code() != Code::kNotFound) return file.status();
  }
  std::vector<s3::PlannedFile> found;
  TAMP_TRY(Walk(*bucket, address.key, found));
  if (found.empty()) return NotFound("{} is neither an object nor a folder with files to load", Quoted(uri));
  return found;
}

Status S3Sources::Walk(Bucket& bucket, const std::string& folder, std::vector<s3::PlannedFile>& found) {
  TAMP_ASSIGN(const Listing listing, bucket.store->List(folder));
  std::multimap<std::string, const StoredFile*> entries;  // Null for a folder.
  for (const StoredFile& file : listing.files) entries.emplace(file.name, &file);
  for (const std::string& name : listing.folders) entries.emplace(name, nullptr);
  for (const auto& [name, file] : entries) {
    TAMP_ASSIGN(const bool wanted, IsInput(bucket.store->Uri(folder), name));
    if (!wanted) continue;
    const std::string key = folder.empty() ? name : fmt::format("{}/{}", folder, name);
    if (file == nullptr) {
      TAMP_TRY(Walk(bucket, key, found));
    } else {
      found.push_back(Add(bucket, key, *file));
    }
  }
  return {};
}

s3::PlannedFile S3Sources::Add(Bucket& bucket, const std::string& key, const StoredFile& file) {
  const std::string uri = bucket.store->Uri(key);
  objects_.emplace(uri, Object{&bucket, key, file});
  bucket.plan.push_back({key, file.bytes});
  return {uri, file.bytes};
}

void S3Sources::ReadAhead(s3::SpoolOptions options) {
  for (auto& [name, bucket] : buckets_) {
    if (options.scratch_dir.empty()) options.scratch_dir = settings_->scratch_dir;
    options.plan = bucket.plan;
    bucket.spooled = s3::Spooled(*bucket.store, options);
  }
}

Result<std::shared_ptr<FileReader>> S3Sources::Open(const std::string& uri) const {
  const Object& object = objects_.at(uri);
  return object.bucket->spooled->Open(object.key);
}

Status S3Sources::CheckUnchanged(const std::string& uri) const {
  const Object& object = objects_.at(uri);
  TAMP_ASSIGN(const StoredFile now, object.bucket->store->Stat(object.key));
  // A listing tells the time more finely than a HEAD does.
  const auto second = [](const StoredFile& file) { return FloorTo(file.modified, std::chrono::seconds(1)); };
  if (now.bytes == object.file.bytes && second(now) == second(object.file)) return {};
  return IoError("it was replaced while it was being read");
}

}  // namespace tamp::cli
