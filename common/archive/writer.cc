#include "common/archive/writer.h"

#include <algorithm>

#include "common/archive/parallel.h"
#include "common/base/log.h"
#include "common/catalog/layout.h"
#include "common/catalog/sealed_file.h"
#include "common/catalog/stored_cluster.h"
#include "common/delta/checkpoint.h"
#include "common/delta/layout.h"

namespace tamp::archive {
namespace {

constexpr size_t kMaxPreparedVersions = 32;
constexpr size_t kMaxPreparedBytes = size_t{16} << 20;

}  // namespace

Writer::Writer(Backlog backlog)
    : publication_(std::move(backlog.base)),
      log_begun_(backlog.log_begun),
      commits_(std::move(backlog.commits)),
      published_(log_begun_ ? publication_.table.version : -1) {}

void Writer::Add(std::vector<Commit> commits) { std::ranges::move(commits, std::back_inserter(commits_)); }

Status Writer::Flush(DeepStore& store) {
  while (!flushed()) {
    if (prepared_.empty()) TAMP_TRY(Prepare());
    TAMP_TRY(WritePrepared(store));
    log_begun_ = true;
  }
  return {};
}

Writer::Version Writer::VersionOf(delta::Entry entry) const {
  Version version{entry.version, std::move(entry.actions)};
  if (!entry.vectors.empty()) {
    version.files.emplace_back(PathOf(delta::VectorFile(publication_.table.root, entry.version)),
                               std::move(entry.vectors));
  }
  return version;
}

Status Writer::Prepare() {
  if (!log_begun_) {
    prepared_.push_back(VersionOf(delta::Begin(publication_)));
    return {};
  }
  for (size_t bytes = 0; !commits_.empty() && prepared_.size() < kMaxPreparedVersions && bytes < kMaxPreparedBytes;) {
    const DefinitionPtr before = publication_.table.definition;
    TAMP_ASSIGN(delta::Entry entry, delta::Advance(publication_, commits_.front()));
    const bool defines = commits_.front().definition != nullptr;
    std::string record =
        Sealed(Encode(ArchivedCommit{entry.version, std::move(commits_.front()), defines ? before : nullptr,
                                     entry.segments_added, entry.segments_removed, entry.live_rows_gained}));
    commits_.pop_front();
    bytes += record.size() + entry.actions.size() + entry.vectors.size();
    Version& version = prepared_.emplace_back(VersionOf(std::move(entry)));
    if (defines) version.files.emplace_back(PathOf(layout::DefinitionFile(version.number)), record);
    version.files.emplace_back(PathOf(layout::CommitFile(version.number)), std::move(record));
  }
  return {};
}

Status Writer::WritePrepared(DeepStore& store) {
  TAMP_TRY(SkipPublished(store));
  if (prepared_.empty()) return {};
  TAMP_ASSIGN(const Place place, FindPlace(store));
  if (place.passed_at) {
    MarkPublished(std::min(prepared_.size(), static_cast<size_t>(*place.passed_at - prepared_.front().number + 1)));
    return {};
  }

  // They replace any that a cluster wrote for these versions just before its metastore was lost.
  std::vector<const std::pair<std::string, std::string>*> files;
  for (const Version& version : prepared_) {
    for (const auto& file : version.files) files.push_back(&file);
  }
  TAMP_TRY(CallSideBySide(files.size(), [&](size_t i) { return store.Replace(files[i]->first, files[i]->second); }));

  if (place.begins_anew) {
    // To a reader this is a log whose start has been cleaned up.
    TAMP_TRY(delta::WriteCheckpoint(store, publication_));
    TAMP_TRY(WriteEntry(store, prepared_.back()));
    MarkPublished(prepared_.size());
  }
  while (!prepared_.empty()) {
    TAMP_TRY(WriteEntry(store, prepared_.front()));
    MarkPublished(1);
  }
  return {};
}

Status Writer::SkipPublished(DeepStore& store) {
  while (!prepared_.empty()) {
    TAMP_ASSIGN(const bool first, IsPublished(store, prepared_.front()));
    if (!first) break;
    TAMP_ASSIGN(const bool all, prepared_.size() == 1 ? Result<bool>(true) : IsPublished(store, prepared_.back()));
    MarkPublished(all ? prepared_.size() : 1);
  }
  return {};
}

Result<bool> Writer::IsPublished(DeepStore& store, const Version& version) const {
  const std::string path = PathOf(delta::EntryFile(version.number));
  const Result<std::string> actions = store.Read(path);
  if (actions.status().code() == Code::kNotFound) return false;
  TAMP_TRY(actions);
  if (delta::SameCommit(version.actions, *actions)) return true;
  return Conflict(
      "{} is not this cluster's commit: something else has written to the table, or the metastore is older "
      "than the deep store",
      Printable(store.Uri(path)));
}

// A writer that has slept through a clean-up, or whose metastore is an old one, gets an error.
Result<Writer::Place> Writer::FindPlace(DeepStore& store) const {
  const int64_t first = prepared_.front().number;
  TAMP_ASSIGN(const bool follows, first == 0 ? Result<bool>(false) : store.Exists(PathOf(delta::EntryFile(first - 1))));
  if (follows) return Place();
  TAMP_TRY(CheckMounted(store));
  TAMP_ASSIGN(const Listing log, store.List(PathOf(delta::kLogFolder)));
  for (const StoredFile& file : log.files) {
    const int64_t later = layout::VersionInName(file.name).value_or(-1);
    if (later < first || !file.name.ends_with(delta::kEntrySuffix)) continue;
    TAMP_ASSIGN(const std::string actions, store.Read(PathOf(delta::EntryFile(later))));
    if (IsOwnEntry(later, actions)) return Place{.passed_at = later};
    return Conflict(
        "the Delta log has gone past version {}: another cluster has written to the table, or the metastore is older "
        "than the deep store",
        first);
  }
  if (first == 0) return Place();
  if (log_begun_) {
    TAMP_ASSIGN(const Listing own, store.List(PathOf("_tamp")));
    const auto is_history = [](const std::string& folder) { return folder == "commits" || folder == "checkpoints"; };
    if (std::ranges::none_of(own.folders, is_history))
      return IoError("{} is gone", Printable(store.Uri(publication_.table.root)));
    LogWarning("the Delta log of {} has lost version {}, and begins anew", publication_.table.name(), first - 1);
  }
  return Place{.begins_anew = true};
}

bool Writer::IsOwnEntry(int64_t version, std::string_view actions) const {
  auto index = static_cast<size_t>(version - prepared_.front().number);
  if (index < prepared_.size()) return delta::SameCommit(prepared_[index].actions, actions);
  index -= prepared_.size();
  return index < commits_.size() && delta::CommitIdIn(actions) == commits_[index].id;
}

Status Writer::WriteEntry(DeepStore& store, const Version& version) const {
  Status written = store.Write(PathOf(delta::EntryFile(version.number)), version.actions).status();
  if (written.code() != Code::kConflict) return written;
  TAMP_ASSIGN(const bool ours, IsPublished(store, version));
  return ours ? Status() : written;
}

void Writer::MarkPublished(size_t count) {
  published_ = prepared_.at(count - 1).number;
  prepared_.erase(prepared_.begin(), prepared_.begin() + static_cast<ptrdiff_t>(count));
}

std::string Writer::PathOf(std::string_view file) const { return layout::Child(publication_.table.root, file); }

}  // namespace tamp::archive
