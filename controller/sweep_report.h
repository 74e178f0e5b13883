#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/time.h"

// What a sweep says of a table's files.
namespace tamp::controller {

enum class FileKind : uint8_t {
  kSegment,
  kDeletionVector,
  kAbandoned,  // A segment that an attempt wrote and never committed.
  kTemporary,
  kUpload,
  kDeltaLog,
  kHistory,  // Tamp's own commits and checkpoints.
};
inline std::string_view KindName(FileKind kind) {
  constexpr std::array<std::string_view, 7> kNames{"SEGMENT", "DELETION_VECTOR", "ABANDONED", "TEMPORARY",
                                                   "UPLOAD",  "DELTA_LOG",       "HISTORY"};
  return kNames.at(static_cast<size_t>(kind));
}

enum class KeepReason : uint8_t { kGracePeriod, kMinimumGrace, kUnpublished, kInUse, kOnHold };
inline std::string_view ReasonName(KeepReason reason) {
  constexpr std::array<std::string_view, 5> kNames{"GRACE_PERIOD", "MINIMUM_GRACE", "UNPUBLISHED", "IN_USE", "ON_HOLD"};
  return kNames.at(static_cast<size_t>(reason));
}

struct SweptFile {
  std::string path;  // Under the table's root.
  FileKind kind = FileKind::kSegment;
  std::optional<int64_t> bytes;
  std::string key;  // In `TableState::retired` or `condemned`. A file of the logs has none.
};

struct KeptFile {
  SweptFile file;
  KeepReason reason = KeepReason::kGracePeriod;
  std::optional<Instant> until;  // Absent where time alone does not end the wait.
};

struct FileTotal {
  int64_t files = 0;
  int64_t bytes = 0;

  void Add(const SweptFile& file) {
    ++files;
    bytes += file.bytes.value_or(0);
  }
};

// Totals of any number of files, and the first few of them.
template <typename Entry>
struct FileTally {
  static constexpr size_t kMaxListed = 1000;

  FileTotal total;
  std::map<FileKind, FileTotal> by_kind;
  std::vector<Entry> listed;

  void Add(const SweptFile& file, const Entry& entry) {
    total.Add(file);
    by_kind[file.kind].Add(file);
    if (listed.size() < kMaxListed) listed.push_back(entry);
  }
};

struct SweepReport {
  FileTally<SweptFile> deleted;  // In a dry run, what would be.
  FileTally<KeptFile> kept;      // Files that have left the table, and are not deleted yet.
};

}  // namespace tamp::controller
