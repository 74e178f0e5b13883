#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/columnar/batch.h"
#include "common/plugin/executor.h"

namespace tamp::segment_edit {

// What to do to the rows of one segment. Its functions get batches that have at least `columns`.
struct Edit {
  std::string name_prefix;
  std::string mark;
  DefinitionPtr reading;             // The table, with the fill values that a column which the file lacks is to get.
  std::vector<std::string> columns;  // One that the file lacks is judged as Delta readers see it: as null.
  // Optional. Gives the very batch that it got where no value changes.
  std::function<Result<BatchPtr>(const BatchPtr& batch)> change;
  // Optional. The rows to remove, as they are after `change`.
  std::function<Result<std::vector<int32_t>>(const arrow::RecordBatch& batch)> remove;
  bool removes_hidden_rows = false;  // Superseded rows and winning deletes are judged too.
  bool converts = false;             // A file that `reading` reads otherwise than it is stored gets rewritten.
};

// The table, in which these columns are null where a file lacks them.
DefinitionPtr WithoutDefaults(const TableDefinition& table, const std::vector<std::string>& columns);

// Reads the edit's columns of the order's one input, and rewrites it only if something changes. The output has the
// input's time range, order and row ids, less its superseded rows.
Result<Proposal> EditSegment(const WorkOrder& order, const Edit& edit, const ExecutionContext& context);

}  // namespace tamp::segment_edit
