#include "common/archive/reader.h"

#include <algorithm>
#include <functional>
#include <map>

#include "common/archive/parallel.h"
#include "common/base/log.h"
#include "common/catalog/checkpoint_file.h"
#include "common/catalog/layout.h"
#include "common/catalog/sealed_file.h"
#include "common/delta/layout.h"
#include "common/delta/log.h"

namespace tamp::archive {
namespace {

constexpr int64_t kCommitsPerRead = 64;

using PathsByVersion = std::multimap<int64_t, std::string, std::greater<>>;

// A table's name, a dash and 16 hexadecimal digits.
bool IsRootName(std::string_view name) {
  constexpr size_t kIdDigits = 16;
  return name.size() > kIdDigits && name.find_last_not_of("0123456789abcdef") == name.size() - kIdDigits - 1 &&
         name[name.size() - kIdDigits - 1] == '-';
}

// The folder's JSON files.
Result<PathsByVersion> ListVersions(DeepStore& store, const std::string& root, std::string_view folder) {
  const std::string path = layout::Child(root, folder);
  TAMP_ASSIGN(const Listing listing, store.List(path));
  PathsByVersion paths;
  for (const StoredFile& file : listing.files) {
    const std::optional<int64_t> version = layout::VersionInName(file.name);
    if (version && file.name.ends_with(".json")) paths.emplace(*version, layout::Child(path, file.name));
  }
  return paths;
}

// The checkpoints, and the commits that follow the newest without a gap.
Result<PathsByVersion> ListUnbrokenHistory(DeepStore& store, const std::string& root) {
  TAMP_ASSIGN(PathsByVersion files, ListVersions(store, root, layout::kCheckpointFolder));
  TAMP_ASSIGN(const PathsByVersion commits, ListVersions(store, root, layout::kCommitFolder));
  for (int64_t next = files.empty() ? 0 : files.begin()->first + 1; commits.contains(next); ++next) {
    files.insert(*commits.find(next));
  }
  return files;
}

Result<ArchivedCommit> ReadCommit(DeepStore& store, const std::string& path) {
  TAMP_ASSIGN(const auto file, store.Open(path));
  ArchivedCommit commit;
  const auto read = [&](std::string_view line) -> Status {
    TAMP_ASSIGN(commit, Decode<ArchivedCommit>(line));
    return {};
  };
  TAMP_ASSIGN(const SealCheck check, VisitSealedLines(*file, read).In(store.Uri(path)));
  if (!check.sealed) return Corrupt("{} ends early", store.Uri(path));
  return commit;
}

// Those before the first that is missing.
Result<std::vector<ArchivedCommit>> ReadCommits(DeepStore& store, const std::vector<std::string>& paths) {
  std::vector<ArchivedCommit> commits(paths.size());
  TAMP_TRY(CallSideBySide(paths.size(), [&](size_t i) -> Status {
    commits[i].version = -1;
    Result<ArchivedCommit> commit = ReadCommit(store, paths[i]);
    if (commit.ok()) commits[i] = std::move(*commit);
    return commit.status().code() == Code::kNotFound ? Status() : commit.status();
  }));
  commits.erase(std::ranges::find(commits, -1, &ArchivedCommit::version), commits.end());
  return commits;
}

std::string CommitPath(const std::string& root, int64_t version) {
  return layout::Child(root, layout::CommitFile(version));
}

// The newest checkpoint up to `version` that can be used, or else the state before the first commit.
Result<Publication> ReadBase(DeepStore& store, const std::string& root, int64_t version, bool with_delta) {
  TAMP_ASSIGN(const PathsByVersion checkpoints, ListVersions(store, root, layout::kCheckpointFolder));
  for (auto each = checkpoints.lower_bound(version); each != checkpoints.end(); ++each) {
    Result<CheckpointContents> contents = ReadCheckpointFile(store, each->second);
    if (contents.status().code() == Code::kCorrupt) {
      LogWarning("going by an earlier checkpoint: {}", contents.status().message());
    } else if (contents.status().code() != Code::kNotFound) {
      TAMP_TRY(contents);
      if (contents->has_delta_log || !with_delta) return std::move(contents->publication);
    }
  }
  return Publication{.table = {.root = root}};
}

Result<Publication> Replay(DeepStore& store, const std::string& root, int64_t version, bool with_delta) {
  TAMP_ASSIGN(Publication publication, ReadBase(store, root, version, with_delta));
  TableState& table = publication.table;
  if (table.root != root)
    return Invalid("{} was made as {}: give it that name again", store.Uri(root), Quoted(table.root));
  while (table.version < version) {
    std::vector<std::string> paths;
    for (int64_t next = table.version + 1; next <= std::min(version, table.version + kCommitsPerRead); ++next) {
      paths.push_back(CommitPath(root, next));
    }
    TAMP_ASSIGN(const std::vector<ArchivedCommit> commits, ReadCommits(store, paths));
    if (commits.empty()) return NotFound("the log no longer has commit {}", table.version + 1);
    for (const ArchivedCommit& each : commits) {
      const Status applied = with_delta ? delta::Advance(publication, each.commit).status() : Apply(table, each.commit);
      if (applied.ok() && table.version == each.version) continue;
      return Corrupt("{} does not follow the commits before it: {}", store.Uri(CommitPath(root, each.version)),
                     applied.message());
    }
  }
  return publication;
}

}  // namespace

Result<std::vector<std::string>> ListRoots(DeepStore& store) {
  TAMP_ASSIGN(Listing listing, store.List(""));
  std::erase_if(listing.folders, [](const std::string& name) { return !IsRootName(name); });
  return std::move(listing.folders);
}

Result<TableState> ReadVersion(DeepStore& store, const std::string& root, int64_t version) {
  TAMP_ASSIGN(Publication publication, Replay(store, root, version, /*with_delta=*/false));
  return std::move(publication.table);
}

Result<Head> ReadHead(DeepStore& store, const std::string& root) {
  TAMP_ASSIGN(PathsByVersion files, ListVersions(store, root, delta::kLogFolder));
  const bool has_delta_log = !files.empty();
  if (!has_delta_log) {
    TAMP_ASSIGN(files, ListUnbrokenHistory(store, root));
    if (files.empty()) return NotFound("{} has no published version", store.Uri(root));
  }
  const auto& [version, path] = *files.begin();
  Result<Publication> publication = Replay(store, root, version, /*with_delta=*/true);
  if (publication.status().code() == Code::kNotFound) {
    TAMP_ASSIGN(const bool is_ours, store.Exists(CommitPath(root, version)));
    if (is_ours) return Corrupt("{}", publication.status().message());
    return Corrupt("{}, and {} has no record of Tamp's: if another program wrote it, move it away",
                   publication.status().message(), store.Uri(path));
  }
  TAMP_TRY(publication);
  TAMP_ASSIGN(const StoredFile file, store.Stat(path));
  // There is none where the log began at this version.
  TAMP_ASSIGN(const std::vector<ArchivedCommit> last, ReadCommits(store, {CommitPath(root, version)}));
  return Head{std::move(*publication), last.empty() ? file.modified : last.front().commit.time, has_delta_log};
}

Result<std::vector<ArchivedCommit>> ReadHistory(DeepStore& store, const std::string& root, const HistoryRange& range) {
  std::vector<std::string> paths;
  if (range.definitions_only) {
    TAMP_ASSIGN(const PathsByVersion all, ListVersions(store, root, layout::kDefinitionFolder));
    for (auto each = all.lower_bound(range.newest); each != all.end() && paths.size() < range.limit; ++each) {
      paths.push_back(each->second);
    }
  } else {
    for (int64_t version = range.newest; version >= 0 && paths.size() < range.limit; --version) {
      paths.push_back(CommitPath(root, version));
    }
  }
  return ReadCommits(store, paths);
}

Status ForgetDefinitionsAfter(DeepStore& store, const std::string& root, int64_t version) {
  TAMP_ASSIGN(const PathsByVersion all, ListVersions(store, root, layout::kDefinitionFolder));
  for (auto each = all.begin(); each != all.lower_bound(version); ++each) TAMP_TRY(store.Delete(each->second));
  return {};
}

}  // namespace tamp::archive
