#include "common/sources/folders.h"

#include <algorithm>

#include "common/archive/parallel.h"
#include "common/deepstore/local_store.h"
#include "common/deepstore/paths.h"
#include "common/s3/store.h"
#include "common/sources/files.h"

namespace tamp::sources {
namespace {

constexpr size_t kMaxFiles = 2'000'000;

std::string Within(const std::string& folder, const std::string& name) {
  return folder.empty() || name.empty() ? folder + name : folder + "/" + name;
}

// Writers keep unfinished files, checksums and markers under such names.
bool IsHidden(const std::string& name) { return name.starts_with('.') || name.starts_with('_'); }

bool IsTable(const Listing& listing) {
  return std::ranges::any_of(listing.folders, [](const auto& name) { return name == "_delta_log" || name == "_tamp"; });
}

// Level by level, since on S3 each folder takes a request.
Status Walk(const Rules& rules, DeepStore& store, const std::string& top, FolderView& view) {
  for (std::vector<std::string> level{""}; !level.empty();) {
    std::vector<Listing> listings(level.size());
    TAMP_TRY(archive::CallSideBySide(level.size(), [&](size_t index) -> Status {
      TAMP_ASSIGN(listings[index], store.List(Within(top, level[index])));
      return {};
    }));
    std::vector<std::string> below;
    for (size_t index = 0; index < level.size(); ++index) {
      const std::string& folder = level[index];
      if (IsTable(listings[index])) {
        view.tables.push_back(Within(view.path, folder));
        continue;
      }
      for (const StoredFile& file : listings[index].files) {
        if (!IsHidden(file.name)) view.files.push_back({Within(folder, file.name), file.bytes, file.modified});
      }
      for (const std::string& name : listings[index].folders) {
        const std::string path = Within(folder, name);
        if (!IsHidden(name) && !IsClosed(rules, Within(view.path, path))) below.push_back(path);
      }
    }
    if (view.files.size() > kMaxFiles) return TooLarge("{} holds over {} files", Quoted(view.path), kMaxFiles);
    level = std::move(below);
  }
  std::ranges::sort(view.files, {}, &StoredFile::name);
  return {};
}

Result<FolderView> ListOnDisk(const Rules& rules, const std::string& uri) {
  TAMP_ASSIGN(const std::filesystem::path path, AdmitLocal(rules, uri));
  std::error_code error;
  if (!std::filesystem::is_directory(path, error)) return NotFound("{} is not a folder", Quoted(uri));
  FolderView view{.path = path.has_filename() ? path : path.parent_path()};
  view.address = view.path;
  TAMP_TRY(Walk(rules, *MakeLocalStore(view.path), "", view));
  return view;
}

Result<FolderView> ListOnS3(const Rules& rules, const SourceFolder& folder) {
  TAMP_ASSIGN(const S3Source source, AdmitS3(rules, folder.uri, folder.settings));
  const std::string bucket_uri = std::string(s3::kScheme) + source.address.bucket;
  TAMP_ASSIGN(const auto bucket, s3::OpenStore(bucket_uri, source.settings));
  FolderView view{.path = Within(bucket_uri, source.address.key),
                  .address = s3::Announce(Within(bucket_uri, PercentEncode(source.address.key)), source.settings)};
  TAMP_TRY(Walk(rules, *bucket, source.address.key, view));
  return view;
}

Result<SourceOpener> OpenOnS3(const std::string& address, s3::Settings settings) {
  const std::string own_region = std::exchange(settings.region, "");
  TAMP_ASSIGN(const std::string uri, s3::AdoptAnnounced(address, settings));
  if (settings.region.empty()) settings.region = own_region;
  TAMP_ASSIGN(const s3::Address parts, s3::ParseUri(uri));
  TAMP_ASSIGN(auto bucket, s3::OpenStore(std::string(s3::kScheme) + parts.bucket, settings));
  return [bucket = std::move(bucket), top = PercentDecode(parts.key).value_or("")](const std::string& name) {
    return OpenObject(bucket, Within(top, name));
  };
}

}  // namespace

Result<FolderView> ListFolder(const Rules& rules, const SourceFolder& folder) {
  return s3::IsUri(folder.uri) ? ListOnS3(rules, folder) : ListOnDisk(rules, folder.uri);
}

Result<SourceOpener> OpenFolder(const std::string& address, Result<s3::Settings> own) {
  if (s3::IsUri(address)) {
    TAMP_TRY(own);
    return OpenOnS3(address, std::move(*own));
  }
  std::error_code error;
  if (!std::filesystem::is_directory(address, error)) {
    return Unavailable("this minion has no folder {}: it has to be mounted where the leader has it", Quoted(address));
  }
  return [address](const std::string& name) -> Result<std::shared_ptr<SourceFile>> {
    TAMP_TRY(CheckStorePath(name));
    return OpenWithoutLinks(std::filesystem::path(address) / name);
  };
}

}  // namespace tamp::sources
