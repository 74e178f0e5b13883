#include "controller/sweep_survey.h"

#include <algorithm>

#include "common/base/json.h"
#include "common/catalog/layout.h"
#include "common/delta/layout.h"

namespace tamp::controller {
namespace {

// For more versions than this, one listing is cheaper than a call for each.
constexpr size_t kMaxVersionsDatedSingly = 64;
constexpr const char* kOwnFolder = "_tamp";

// Gives the log's files.
Result<std::vector<StoredFile>> DateAll(DeepStore& store, const std::string& root, Survey& survey) {
  TAMP_ASSIGN(Listing log, store.List(layout::Child(root, delta::kLogFolder)));
  for (const StoredFile& file : log.files) {
    const std::optional<int64_t> version = layout::VersionInName(file.name);
    if (version && delta::EntryFile(*version) == layout::Child(delta::kLogFolder, file.name)) {
      survey.entry_times[*version] = file.modified;
    }
  }
  survey.all_dated = true;
  return std::move(log.files);
}

// A pointer that cannot be understood counts as none, so that no part of the log goes.
Status ReadLastCheckpoint(DeepStore& store, const std::string& root, Survey& survey) {
  const Result<std::string> text = store.Read(layout::Child(root, delta::kLastCheckpointFile));
  if (text.status().code() == Code::kNotFound) return {};
  TAMP_TRY(text);
  const Result<Json> pointer = ParseJsonObject(*text);
  if (pointer.ok() && pointer->contains("version")) {
    survey.last_checkpoint = ParseInteger(ScalarText(pointer->at("version")).value_or(""));
  }
  return {};
}

// A listing leaves out links, which could lead outside the root.
bool HasFolder(const Listing& listing, std::string_view name) { return std::ranges::count(listing.folders, name) > 0; }

Status ListOwnFolders(DeepStore& store, const std::string& root, Survey& survey) {
  TAMP_ASSIGN(const Listing own, store.List(layout::Child(root, kOwnFolder)));
  for (const std::string_view folder : {layout::kCheckpointFolder, layout::kCommitFolder, layout::kUploadFolder}) {
    if (!HasFolder(own, folder.substr(folder.find('/') + 1))) continue;
    TAMP_ASSIGN(Listing listing, store.List(layout::Child(root, folder)));
    survey.folders[std::string(folder)] = std::move(listing.files);
  }
  return {};
}

}  // namespace

const std::vector<StoredFile>& Survey::FilesIn(std::string_view folder) const {
  static const std::vector<StoredFile> kNone;
  const auto found = folders.find(folder);
  return found == folders.end() ? kNone : found->second;
}

Result<Survey> ListTable(DeepStore& store, const std::string& root, int64_t published) {
  Survey survey{.published = published};
  TAMP_ASSIGN(Listing top, store.List(root));
  survey.folders[""] = std::move(top.files);
  TAMP_TRY(ReadLastCheckpoint(store, root, survey));
  TAMP_ASSIGN(std::vector<StoredFile> log, DateAll(store, root, survey));
  if (HasFolder(top, delta::kLogFolder)) survey.folders[delta::kLogFolder] = std::move(log);
  if (HasFolder(top, kOwnFolder)) TAMP_TRY(ListOwnFolders(store, root, survey));
  return survey;
}

Result<Survey> DateVersions(DeepStore& store, const std::string& root, int64_t published,
                            const std::set<int64_t>& versions) {
  Survey survey{.published = published};
  bool needs_listing = versions.size() > kMaxVersionsDatedSingly;
  for (auto version = versions.begin(); version != versions.end() && !needs_listing; ++version) {
    const Result<StoredFile> entry = store.Stat(layout::Child(root, delta::EntryFile(*version)));
    needs_listing = entry.status().code() == Code::kNotFound;
    if (needs_listing) break;
    TAMP_TRY(entry);
    survey.entry_times[*version] = entry->modified;
  }
  if (needs_listing) TAMP_TRY(DateAll(store, root, survey));
  return survey;
}

}  // namespace tamp::controller
