#pragma once

#include <atomic>
#include <vector>

#include "common/columnar/batch.h"
#include "plugins/merge_rollup/engine/layout.h"

namespace tamp::merge_rollup {

// Does all that concerns one row alone: erases columns, rounds the time, keeps the original where a metric needs it,
// and adds the division. Safe from any thread.
class RowPreparer {
 public:
  RowPreparer(const TableDefinition& table, const MergeSettings& settings, const Layout& layout)
      : table_(table), settings_(settings), layout_(layout) {}

  // Takes a conformed batch with the layout's hidden columns, and returns one with all the layout's columns.
  Result<BatchPtr> Prepare(const arrow::RecordBatch& batch);

  // Whether any row so far has come out with another value than it had.
  bool changed_values() const { return changed_values_; }

 private:
  Status Replace(ArrayPtr& column, ArrayPtr replacement);
  Result<ArrayPtr> PrepareTime(int time_column, std::vector<ArrayPtr>& columns);
  Result<ArrayPtr> Partitions(const arrow::Schema& names, const std::vector<ArrayPtr>& columns) const;

  const TableDefinition& table_;
  const MergeSettings& settings_;
  const Layout& layout_;
  std::atomic<bool> changed_values_ = false;
};

}  // namespace tamp::merge_rollup
