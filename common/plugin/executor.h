#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/text.h"
#include "common/deepstore/deep_store.h"
#include "common/metrics/metrics.h"
#include "common/model/commit.h"
#include "common/model/key_state.h"
#include "common/model/segment.h"
#include "common/model/table_definition.h"
#include "common/plugin/source_work.h"
#include "common/plugin/stream_work.h"

namespace tamp {

namespace keys {
class IndexStore;
}
namespace stream {
class Clusters;
}

// A removed segment whose rows are to be loaded again.
struct RemovedRows {
  Segment segment;
  RowIds skipped;  // Positions in its file.
};

// One attempt at one subtask, with all that it needs of the table version that it was dispatched at.
struct WorkOrder {
  std::string task_type;
  std::string subtask;
  std::string attempt_id;  // Unique, and safe in a file name. Every file that the attempt writes carries it.
  std::string table_root;
  DefinitionPtr definition;
  // What the subtask claims or views. For one that reads a whole set, and for a load into an indexed table, all of that
  // set, or all of the one partition that it loads into.
  std::vector<Segment> inputs;
  StringMap configs;
  KeyState keys;  // Of that set. The bitmaps hold only the ids of `inputs`.
  std::vector<StreamRead> reads;
  std::vector<RemovedRows> undeletes;
  std::vector<std::string> imports;
  // Of a move, whose `table_root` and `definition` are the target's: where its inputs lie, and by input the ids of the
  // rows that have been moved before.
  std::string source_root;
  NamedRows moved;

  // Relative to the deep store.
  std::string PathOf(const std::string& file) const { return table_root.empty() ? file : table_root + "/" + file; }
};

// The subtask configs of an upload. Its reader options stand beside them, under their own names.
inline constexpr const char* kUploadFileKey = "upload.file";  // Relative to the table's root.
inline constexpr const char* kUploadNameKey = "upload.name";  // What the sender called it, for messages.

// Whether a work order, or a subtask's spec, brings rows in from a file, a stream or a removed segment.
template <typename Work>
bool Ingests(const Work& work) {
  return work.configs.contains(kUploadFileKey) || !work.reads.empty() || !work.undeletes.empty();
}

// What a task type keeps in a minion's memory between attempts, several of which may use it at once.
class LocalState {
 public:
  virtual ~LocalState() = default;
};

// What the minion lends to one attempt.
struct ExecutionContext {
  DeepStore& store;
  std::string scratch_dir;  // Exists, belongs to this attempt alone, and is wiped after it.
  int threads = 1;
  int64_t memory_bytes = int64_t{1} << 30;
  const std::atomic<bool>& cancelled;  // Once set, stop soon and return Cancelled.
  // Cheap, and safe from any thread. `total` is 0 where it is not known.
  std::function<void(std::string_view stage, int64_t done, int64_t total)> report = [](auto&&...) {};
  keys::IndexStore* key_indexes = nullptr;  // Kept between attempts. Its memory is not part of `memory_bytes`.
  stream::Clusters* streams = nullptr;
  // Once set, a subtask that reads a stream stops reading, and proposes what it has.
  const std::atomic<bool>* winding_down = nullptr;
  // Of an ordinary slot, where `memory_bytes` is of the spare one. What input is accepted goes by this.
  std::optional<int64_t> usual_memory_bytes;

  std::string minion;  // Its name, for a later subtask's `preferred_minion`.
  // This task type's folder for this table on this minion, which may not exist yet. It is a cache: it is kept between
  // attempts and over restarts, and deleted after three days without one.
  std::string local_dir;
  LocalState* local_state = nullptr;  // What the plugin's MakeLocalState gave.
  int64_t local_memory_bytes = 0;     // For all of `local_state`. It is not part of `memory_bytes`.
  // Adds to a counter of this minion, labelled with the table and the task type.
  std::function<void(const Metric& counter, int64_t amount)> count = [](auto&&...) {};
  // Takes the address of a FolderView.
  std::function<Result<SourceOpener>(const std::string& address)> open_folder;
};

// Counted by the executor as it works. The committer checks it against the segments' own row counts.
struct RowAccount {
  int64_t read = 0;
  int64_t combined = 0;  // Folded into another row by a rollup or a dedup.
  int64_t dropped = 0;   // Left out on purpose.
};

// What a recount found in one partition.
struct PartitionTally {
  int64_t counted = 0;
  int64_t recorded = kUntracked;  // What the order gave as its count.
};

struct KeyTally {
  std::map<int32_t, PartitionTally> partitions;  // Each that has keys, or that the order has.
  int64_t split_keys = 0;
};

// What an executor asks the leader to commit. Its files are already durable under the table's root.
struct Proposal {
  std::vector<Segment> added;
  std::vector<std::string> removed;  // Empty for a load.
  RowAccount rows;
  bool changes_rows = true;           // False only if readers would see the very same rows.
  std::vector<std::string> warnings;  // A few lines for whoever asked for the work.
  StringMap result;                   // A few figures, shown with the finished subtask.

  KeyChanges keys;                // Of a load into an indexed table, for each partition that it had a row for.
  std::optional<KeyTally> tally;  // Of a recount.

  // Of a rewrite of a keyed table. The executor says whether it may have changed a key or a partition column. If not,
  // the minion counts the distinct live keys in the files: in the output, and in the inputs of a table with no index.
  bool changes_keys = false;
  std::optional<int64_t> input_keys;
  std::optional<int64_t> output_keys;

  std::vector<StreamProgress> progress;  // For each of the order's reads.
  std::optional<Outage> outage;

  StringMap plugin_state;  // Stored in the same commit, over what the subtask's spec has.

  // Becomes the task type's mark on the added segments or, if none is removed, on the inputs.
  std::optional<std::string> mark;
  // Set by a rewrite that removes rows for good: how many of them were live. The key counts fall by as many.
  std::optional<int64_t> purged_rows;
  bool alters_values = false;  // It is a rewrite that keeps row ids, and gives some rows other values.
  NamedRows moved;             // Of a move: by input, the ids of the rows that it read.
};

}  // namespace tamp
