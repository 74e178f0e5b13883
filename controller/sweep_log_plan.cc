#include "controller/sweep_log_plan.h"

#include <algorithm>
#include <functional>

#include "common/catalog/layout.h"
#include "common/delta/layout.h"

namespace tamp::controller {
namespace {

constexpr int64_t kVersionsPerKeptCheckpoint = 1000;

struct LogFile {
  int64_t version = 0;
  std::string path;
  const StoredFile* stored = nullptr;

  SweptFile As(FileKind kind) const { return {path, kind, stored->bytes}; }
};

// In the order of their versions. `is_ours` is given a version and a path.
std::vector<LogFile> FilesOf(const Survey& survey, std::string_view folder,
                             const std::function<bool(int64_t, const std::string&)>& is_ours) {
  std::vector<LogFile> files;
  for (const StoredFile& file : survey.FilesIn(folder)) {
    const std::optional<int64_t> version = layout::VersionInName(file.name);
    std::string path = layout::Child(folder, file.name);
    if (version && is_ours(*version, path)) files.push_back({*version, std::move(path), &file});
  }
  return files;
}

bool IsDeltaCheckpoint(int64_t version, const std::string& path) { return path == delta::CheckpointFile(version); }
bool IsDeltaFile(int64_t version, const std::string& path) {
  return path == delta::EntryFile(version) || IsDeltaCheckpoint(version, path);
}
bool IsOwnCommit(int64_t version, const std::string& path) { return path == layout::CommitFile(version); }
bool IsOwnCheckpoint(int64_t version, const std::string& path) {
  constexpr size_t kIdDigits = 16;
  return path == layout::CheckpointFile(version, path.substr(path.rfind('-') + 1, kIdDigits));
}

int64_t OldestVersionToKeep(const Survey& survey, const LogLimits& limits) {
  // The one before the first young version was still the latest when the period began.
  const auto young =
      std::ranges::find_if(survey.entry_times, [&](const auto& entry) { return entry.second >= limits.keep_since; });
  const int64_t oldest = young == survey.entry_times.end() ? survey.published : young->first - 1;
  return std::min({oldest, survey.published, limits.oldest_needed});
}

// The newest checkpoint that can stand in for all before it, or -1.
int64_t BaseAmong(const std::vector<LogFile>& checkpoints, int64_t at_most, const LogLimits& limits) {
  int64_t base = -1;
  for (const LogFile& file : checkpoints) {
    if (file.version <= at_most && file.stored->modified < limits.settled_before) base = file.version;
  }
  return base;
}

void CleanDeltaLog(const Survey& survey, const LogLimits& limits, int64_t oldest, std::vector<SweptFile>& going) {
  // A new leader publishes from the metastore's checkpoint on, and readers begin where `_last_checkpoint` says.
  const int64_t at_most = std::min({oldest, limits.checkpoint, survey.last_checkpoint.value_or(-1)});
  std::vector<LogFile> checkpoints = FilesOf(survey, delta::kLogFolder, IsDeltaCheckpoint);
  std::erase_if(checkpoints, [&](const LogFile& file) { return !survey.entry_times.contains(file.version); });
  const int64_t base = BaseAmong(checkpoints, at_most, limits);
  for (const LogFile& file : FilesOf(survey, delta::kLogFolder, IsDeltaFile)) {
    if (file.version < base) going.push_back(file.As(FileKind::kDeltaLog));
  }
}

void CleanHistory(const Survey& survey, const LogLimits& limits, int64_t oldest, std::vector<SweptFile>& going) {
  const std::vector<LogFile> checkpoints = FilesOf(survey, layout::kCheckpointFolder, IsOwnCheckpoint);
  // The one before the metastore's stays usable, for a standby that is loading it and in case the other is damaged.
  int64_t spared = -1;
  for (const LogFile& file : checkpoints) {
    if (file.version < limits.checkpoint) spared = file.version;
  }
  const int64_t base = BaseAmong(checkpoints, std::min(oldest, spared), limits);
  int64_t last_kept = -1;
  for (const LogFile& file : checkpoints) {
    const bool crowded = last_kept >= 0 && file.version > base && file.version < spared &&
                         file.version / kVersionsPerKeptCheckpoint == last_kept / kVersionsPerKeptCheckpoint;
    if (file.version < base || (crowded && file.stored->modified < limits.settled_before)) {
      going.push_back(file.As(FileKind::kHistory));
    } else {
      last_kept = file.version;
    }
  }
  for (const LogFile& file : FilesOf(survey, layout::kCommitFolder, IsOwnCommit)) {
    if (file.version < base) going.push_back(file.As(FileKind::kHistory));
  }
}

}  // namespace

std::vector<SweptFile> PlanLogCleanUp(const Survey& survey, const LogLimits& limits) {
  std::vector<SweptFile> going;
  // With no entry to tell their age by, all versions count as young.
  if (survey.entry_times.empty()) return going;
  const int64_t oldest = OldestVersionToKeep(survey, limits);
  CleanDeltaLog(survey, limits, oldest, going);
  CleanHistory(survey, limits, oldest, going);
  return going;
}

}  // namespace tamp::controller
