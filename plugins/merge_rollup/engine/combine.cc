#include "plugins/merge_rollup/engine/combine.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "common/columnar/arrays.h"
#include "common/columnar/row_order.h"
#include "plugins/merge_rollup/engine/aggregate.h"

namespace tamp::merge_rollup {
namespace {

using Columns = std::vector<ArrayPtr>;

// Frees each column's chunks as soon as they are joined.
Result<Columns> JoinBatches(std::vector<BatchPtr> batches) {
  std::vector<Columns> chunks;
  chunks.reserve(batches.front()->num_columns());
  for (int column = 0; column < batches.front()->num_columns(); ++column) {
    chunks.push_back(ColumnChunks(batches, column));
  }
  batches.clear();
  Columns columns;
  for (Columns& of_column : chunks) {
    TAMP_ASSIGN(columns.emplace_back(), JoinChunks(of_column));
    of_column.clear();
  }
  return columns;
}

Status Take(ArrayPtr& column, std::span<const uint32_t> rows) {
  TAMP_ASSIGN(column, TakeRows(column, rows));
  return {};
}

Status Dedup(Columns& columns, const Layout& layout, const Ranking& groups) {
  for (const Metric& metric : layout.metrics) {
    if (!metric.time_column) continue;
    ArrayPtr& times = columns[*metric.time_column];
    TAMP_ASSIGN(times, metric.aggregation == Aggregation::kLastWithTime ? Max(*times, groups) : Min(*times, groups));
  }
  return {};
}

Status Pick(Columns& columns, const Metric& metric, const Ranking& groups) {
  const RawVector<uint32_t> rows =
      PickRows(*columns[metric.column], metric.time_column ? columns[*metric.time_column].get() : nullptr,
               metric.aggregation == Aggregation::kLastWithTime, groups);
  if (metric.time_column) TAMP_TRY(Take(columns[*metric.time_column], rows));
  return Take(columns[metric.column], rows);
}

// Repeats each group as often as its largest sum needs. Other sums are zero in the added rows, and every other value
// stays as it is, so aggregating them again gives the same answers. Returns how many rows it added.
Result<int64_t> SplitOverflows(Columns& columns, const std::map<int, Sums>& sums, size_t groups) {
  std::map<uint32_t, int64_t> added_to_group;
  for (const auto& [column, of_column] : sums) {
    for (const auto& [group, excess] : of_column.excess) {
      added_to_group[group] = std::max(added_to_group[group], std::abs(excess));
    }
  }
  if (added_to_group.empty()) return 0;
  std::vector<uint32_t> group_of_row;
  int64_t added = 0;
  for (uint32_t group = 0; group < groups; ++group) {
    const auto found = added_to_group.find(group);
    const int64_t copies = found == added_to_group.end() ? 0 : found->second;
    group_of_row.insert(group_of_row.end(), 1 + copies, group);
    added += copies;
  }
  for (int column = 0; column < std::ssize(columns); ++column) {
    const auto summed = sums.find(column);
    TAMP_ASSIGN(columns[column], summed != sums.end() ? SpreadSums(summed->second, group_of_row)
                                                      : TakeRows(columns[column], group_of_row));
  }
  return added;
}

// Returns the rows that overflowing sums added.
Result<int64_t> RollUp(Columns& columns, const Layout& layout, const Ranking& groups) {
  std::map<int, Sums> sums;
  for (const Metric& metric : layout.metrics) {
    ArrayPtr& values = columns[metric.column];
    if (metric.aggregation == Aggregation::kSum) {
      TAMP_ASSIGN(sums[metric.column], Sum(*values, groups));
      values = sums[metric.column].values;
    } else if (metric.aggregation == Aggregation::kMin || metric.aggregation == Aggregation::kMax) {
      TAMP_ASSIGN(values, metric.aggregation == Aggregation::kMin ? Min(*values, groups) : Max(*values, groups));
    } else {
      TAMP_TRY(Pick(columns, metric, groups));
    }
  }
  return SplitOverflows(columns, sums, groups.groups());
}

}  // namespace

Result<Combined> SortAndCombine(std::vector<BatchPtr> batches, const Layout& layout) {
  TAMP_ASSIGN(Columns columns, JoinBatches(std::move(batches)));
  const int64_t rows = columns.front()->length();
  Columns keys;
  for (const int column : layout.order) keys.push_back(columns[column]);
  TAMP_ASSIGN(const Ranking groups, RankRows(keys, rows));
  keys.clear();

  if (layout.type == MergeType::kConcat) {
    const RawVector<uint32_t> order = RowsInOrder(groups);
    for (ArrayPtr& column : columns) TAMP_TRY(Take(column, order));
    return Combined{MakeBatch(std::move(columns))};
  }
  for (const int column : layout.order) TAMP_TRY(Take(columns[column], groups.first_row_of_group));
  int64_t added = 0;
  if (layout.type == MergeType::kDedup) {
    TAMP_TRY(Dedup(columns, layout, groups));
  } else {
    TAMP_ASSIGN(added, RollUp(columns, layout, groups));
  }
  return Combined{MakeBatch(std::move(columns)), rows - static_cast<int64_t>(groups.groups()) - added};
}

}  // namespace tamp::merge_rollup
