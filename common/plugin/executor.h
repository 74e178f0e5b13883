#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/text.h"
#include "common/deepstore/deep_store.h"
#include "common/model/segment.h"
#include "common/model/table_definition.h"

namespace tamp {

// One attempt at one subtask, with all that it needs of the table version that it was dispatched at.
struct WorkOrder {
  std::string task_type;
  std::string subtask;
  std::string attempt_id;  // Unique, and safe in a file name. Every file that the attempt writes carries it.
  std::string table_root;
  DefinitionPtr definition;
  std::vector<Segment> inputs;
  StringMap configs;
};

// The subtask configs of an upload. Its reader options stand beside them, under their own names.
inline constexpr const char* kUploadFileKey = "upload.file";  // Relative to the table's root.
inline constexpr const char* kUploadNameKey = "upload.name";  // What the sender called it, for messages.

// What the minion lends to one attempt.
struct ExecutionContext {
  DeepStore& store;
  std::string scratch_dir;  // Exists, belongs to this attempt alone, and is wiped after it.
  int threads = 1;
  int64_t memory_bytes = int64_t{1} << 30;
  const std::atomic<bool>& cancelled;  // Once set, stop soon and return Cancelled.
  // Cheap, and safe from any thread. `total` is 0 where it is not known.
  std::function<void(std::string_view stage, int64_t done, int64_t total)> report = [](auto&&...) {};
};

// Counted by the executor as it works. The committer checks it against the segments' own row counts.
struct RowAccount {
  int64_t read = 0;
  int64_t combined = 0;  // Folded into another row by a rollup or a dedup.
  int64_t dropped = 0;   // Left out on purpose.
};

// What an executor asks the leader to commit. Its files are already durable under the table's root.
struct Proposal {
  std::vector<Segment> added;
  std::vector<std::string> removed;  // Empty for a load.
  RowAccount rows;
  bool changes_rows = true;           // False only if readers would see the very same rows.
  std::vector<std::string> warnings;  // A few lines for whoever asked for the work.
};

}  // namespace tamp
