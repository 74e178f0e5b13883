#include "common/s3/store.h"

#include <arrow/filesystem/filesystem.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <ctime>

#include "common/base/text.h"
#include "common/deepstore/paths.h"
#include "common/s3/bucket.h"
#include "common/s3/object_writer.h"

namespace tamp::s3 {
namespace {

using Object = std::shared_ptr<arrow::io::RandomAccessFile>;

// Arrow knows this and the time from the HEAD that opened the object.
int64_t SizeOf(const Object& object) { return object->GetSize().ValueOr(0); }

std::optional<Instant> ModifiedTime(const Object& object) {
  const auto headers = object->ReadMetadata().ValueOr(nullptr);
  const std::string text = headers ? headers->Get("Last-Modified").ValueOr("") : "";
  std::tm time{};
  if (strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &time) == nullptr) return std::nullopt;
  return Instant(std::chrono::seconds(timegm(&time)));
}

Status UnlessAbsent(const Status& status) { return status.code() == Code::kNotFound ? Status() : status; }

class ObjectReader final : public FileReader {
 public:
  ObjectReader(std::shared_ptr<Bucket> bucket, std::string path, Object object)
      : bucket_(std::move(bucket)), path_(std::move(path)), object_(std::move(object)), size_(SizeOf(object_)) {}

  int64_t size() const override { return size_; }

  Status ReadAt(int64_t offset, std::span<char> into) const override {
    if (into.empty()) return {};
    if (offset + std::ssize(into) > size_) return EndsAt(size_);
    const auto count = object_->ReadAt(offset, std::ssize(into), into.data());
    TAMP_TRY(bucket_->Check(count.status(), "read", path_));
    return *count == std::ssize(into) ? Status() : EndsAt(offset + *count);
  }

 private:
  Status EndsAt(int64_t end) const { return Corrupt("{}{} ends early, at byte {}", kScheme, Printable(path_), end); }

  std::shared_ptr<Bucket> bucket_;
  std::string path_;
  Object object_;
  int64_t size_;
};

class Store final : public DeepStore {
 public:
  Store(std::shared_ptr<Bucket> bucket, std::string root) : bucket_(std::move(bucket)), root_(std::move(root)) {}

  std::string Uri(std::string_view path) const override {
    return fmt::format("{}{}{}{}", kScheme, root_, path.empty() ? "" : "/", path);
  }

  Result<std::shared_ptr<FileReader>> Open(std::string_view path) override {
    TAMP_ASSIGN(std::string full, Resolve(path));
    TAMP_ASSIGN(Object object, bucket_->Head(full));
    return std::make_shared<ObjectReader>(bucket_, std::move(full), std::move(object));
  }

  Result<std::unique_ptr<FileWriter>> Create(std::string_view path) override {
    TAMP_ASSIGN(std::string full, Resolve(path));
    return MakeObjectWriter(bucket_, std::move(full), /*replaces=*/false);
  }

  Status Replace(std::string_view path, std::string_view bytes) override {
    TAMP_ASSIGN(std::string full, Resolve(path));
    const auto file = MakeObjectWriter(bucket_, std::move(full), /*replaces=*/true);
    TAMP_TRY(file->Append(bytes));
    return file->Finish().status();
  }

  Result<StoredFile> Stat(std::string_view path) override {
    TAMP_ASSIGN(const std::string full, Resolve(path));
    TAMP_ASSIGN(const Object object, bucket_->Head(full));
    const std::optional<Instant> modified = ModifiedTime(object);
    if (!modified) return IoError("S3 gives no time for {}", Printable(Uri(path)));
    return StoredFile{full.substr(full.rfind('/') + 1), SizeOf(object), *modified};
  }

  Result<Listing> List(std::string_view folder) override {
    arrow::fs::FileSelector selector;
    TAMP_ASSIGN(selector.base_dir, folder.empty() ? Result<std::string>(root_) : Resolve(folder));
    selector.allow_not_found = true;
    const auto entries = bucket_->files().GetFileInfo(selector);
    TAMP_TRY(bucket_->Check(entries.status(), "list", selector.base_dir));
    if (entries->empty()) TAMP_TRY(bucket_->ConfirmExists());
    Listing listing;
    for (const arrow::fs::FileInfo& entry : *entries) {
      if (entry.IsDirectory()) {
        listing.folders.push_back(entry.base_name());
      } else {
        listing.files.push_back({entry.base_name(), entry.size(), std::chrono::floor<Millis>(entry.mtime())});
      }
    }
    std::ranges::sort(listing.files, {}, &StoredFile::name);
    std::ranges::sort(listing.folders);
    return listing;
  }

  // After these two Arrow writes an empty object "parent/". It lists as an empty folder, as on a disk.
  Status Delete(std::string_view path) override {
    TAMP_ASSIGN(const std::string full, Resolve(path));
    return UnlessAbsent(bucket_->Check(bucket_->files().DeleteFile(full), "delete", full));
  }

  Status DeleteFolder(std::string_view path) override {
    TAMP_ASSIGN(const std::string full, Resolve(path));
    return UnlessAbsent(bucket_->Check(bucket_->files().DeleteDir(full), "delete", full));
  }

 private:
  Result<std::string> Resolve(std::string_view path) const {
    TAMP_TRY(CheckStorePath(path));
    return fmt::format("{}/{}", root_, path);
  }

  std::shared_ptr<Bucket> bucket_;
  std::string root_;
};

}  // namespace

Result<std::shared_ptr<DeepStore>> OpenStore(std::string_view uri, const Settings& settings) {
  if (!IsUri(uri)) {
    if (uri.starts_with("file:/") || uri.find("://") == std::string_view::npos) return OpenDeepStore(uri);
    return Invalid("{} is not supported as a deep store: give a folder, a file: URI or s3://BUCKET/PREFIX",
                   Quoted(uri));
  }
  TAMP_ASSIGN(const Address address, ParseUri(uri));
  // Outside readers take a table's location for a URL, and do not agree on escapes.
  const auto is_plain = [](char c) { return c == '/' || c == '=' || PercentEncode({&c, 1}).size() == 1; };
  if (!std::ranges::all_of(address.key, is_plain)) {
    return Invalid("the prefix of a deep store on S3 may hold only ASCII letters, digits and - . _ ~ = /");
  }
  TAMP_ASSIGN(auto bucket, Bucket::Connect(address.bucket, settings));
  return std::make_shared<Store>(std::move(bucket), address.bucket + (address.key.empty() ? "" : "/") + address.key);
}

}  // namespace tamp::s3
