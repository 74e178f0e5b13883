#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/columnar/chunk_copy.h"
#include "common/columnar/read_room.h"
#include "common/plugin/executor.h"
#include "plugins/merge_rollup/config.h"
#include "plugins/merge_rollup/engine/limits.h"

namespace arrow {
class RecordBatch;
}

namespace tamp::merge_rollup {

// Files to merge, in order. They are opened one to a thread, so there may be any number.
class MergeInputs {
 public:
  using Consumer = std::function<Status(const arrow::RecordBatch&)>;

  virtual ~MergeInputs() = default;
  virtual size_t count() const = 0;
  // Of all the files, for progress. 0 where it is not known.
  virtual int64_t rows() const = 0;
  // Whether any may hold the original times that an earlier merge kept.
  virtual bool may_keep_times() const = 0;
  // Passes one file's rows on as conformed batches. Several threads call it at once.
  virtual Status Read(size_t index, const std::vector<std::string>& hidden_columns, const ReadRoom& room,
                      const Consumer& consume) = 0;

  struct Copyable {
    CopyableFile file;
    std::string label;  // For errors.
    std::optional<int32_t> partition;
  };
  // In place of Read, for a file whose row groups can be copied.
  virtual Result<std::optional<Copyable>> OpenToCopy(size_t /*index*/, const CopyRules& /*rules*/) {
    return std::nullopt;
  }
};

struct MergeJob {
  DefinitionPtr table;
  MergeSettings settings;
  std::string output_root;  // A folder of the context's store, or empty for the store itself.
  std::string attempt_id;
  Limits limits;
};

struct MergeResult {
  std::vector<Segment> segments;  // By bucket, then partition, then the order of their rows.
  RowAccount rows;
  bool changed_values = false;  // By rounding or erasing.
  int64_t spilled_bytes = 0;
  int64_t copied_rows = 0;  // In row groups that were not decoded.
};

// Writes the merged rows as segments in the context's store. After an error none of them remains.
Result<MergeResult> Merge(const MergeJob& job, MergeInputs& inputs, const ExecutionContext& context);

}  // namespace tamp::merge_rollup
