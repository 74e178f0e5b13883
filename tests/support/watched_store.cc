#include "tests/support/watched_store.h"

namespace tamp::test {

Status WatchedStore::Admit(Call call, std::string_view path) {
  const std::lock_guard lock(mutex_);
  TAMP_TRY(before(call, path));
  if (call == Call::kWrite) written_[std::string(path)] = clock_();
  return {};
}

// A file that came by another way dates from when it is first seen.
void WatchedStore::Date(const std::string& path, StoredFile& file) {
  const std::lock_guard lock(mutex_);
  file.modified = written_.try_emplace(path, clock_()).first->second;
}

Result<std::shared_ptr<FileReader>> WatchedStore::Open(std::string_view path) {
  TAMP_TRY(Admit(Call::kRead, path));
  return inner_->Open(path);
}

Result<std::unique_ptr<FileWriter>> WatchedStore::Create(std::string_view path) {
  TAMP_TRY(Admit(Call::kWrite, path));
  return inner_->Create(path);
}

Status WatchedStore::Replace(std::string_view path, std::string_view bytes) {
  TAMP_TRY(Admit(Call::kWrite, path));
  return inner_->Replace(path, bytes);
}

Result<StoredFile> WatchedStore::Stat(std::string_view path) {
  TAMP_TRY(Admit(Call::kRead, path));
  TAMP_ASSIGN(StoredFile file, inner_->Stat(path));
  Date(std::string(path), file);
  return file;
}

Result<Listing> WatchedStore::List(std::string_view folder) {
  TAMP_TRY(Admit(Call::kRead, folder));
  TAMP_ASSIGN(Listing listing, inner_->List(folder));
  for (StoredFile& file : listing.files)
    Date(folder.empty() ? file.name : fmt::format("{}/{}", folder, file.name), file);
  return listing;
}

Status WatchedStore::Delete(std::string_view path) {
  TAMP_TRY(Admit(Call::kDelete, path));
  return inner_->Delete(path);
}

Status WatchedStore::DeleteFolder(std::string_view path) {
  TAMP_TRY(Admit(Call::kDelete, path));
  return inner_->DeleteFolder(path);
}

}  // namespace tamp::test
