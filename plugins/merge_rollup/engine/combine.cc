#include "plugins/merge_rollup/engine/combine.h"

#include <arrow/array/array_base.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "common/columnar/arrays.h"
#include "common/columnar/row_order.h"
#include "plugins/merge_rollup/engine/aggregate.h"

namespace tamp::merge_rollup {
namespace {

using Columns = std::vector<ArrayPtr>;

// Values that are computed with stay as they are. The others are only compared and moved, which codes do better.
Result<NarrowColumn> JoinColumn(std::span<const NarrowColumn> chunks, int column, const Layout& layout) {
  const bool is_key = std::ranges::count(layout.order, column) > 0;
  if (is_key || layout.type == MergeType::kConcat) return JoinNarrow(chunks, is_key);
  TAMP_ASSIGN(ArrayPtr values, JoinValues(chunks));
  return NarrowColumn{std::move(values)};
}

// Frees each column's chunks as soon as they are joined.
Result<NarrowRows> JoinParts(std::vector<NarrowRows> parts, const Layout& layout) {
  NarrowRows joined;
  for (int column = 0; column < std::ssize(parts.front()); ++column) {
    std::vector<NarrowColumn> chunks;
    chunks.reserve(parts.size());
    for (NarrowRows& part : parts) chunks.push_back(std::move(part[column]));
    TAMP_ASSIGN(joined.emplace_back(), JoinColumn(chunks, column, layout));
  }
  return joined;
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

// Returns how many rows fewer there are.
Result<int64_t> CombineColumns(Columns& columns, const Layout& layout) {
  const int64_t rows = columns.front()->length();
  Columns keys;
  for (const int column : layout.order) keys.push_back(columns[column]);
  TAMP_ASSIGN(const Ranking groups, RankRows(keys, rows));
  keys.clear();

  if (layout.type == MergeType::kConcat) {
    const RawVector<uint32_t> order = RowsInOrder(groups);
    for (ArrayPtr& column : columns) TAMP_TRY(Take(column, order));
    return 0;
  }
  for (const int column : layout.order) TAMP_TRY(Take(columns[column], groups.first_row_of_group));
  int64_t added = 0;
  if (layout.type == MergeType::kDedup) {
    TAMP_TRY(Dedup(columns, layout, groups));
  } else {
    TAMP_ASSIGN(added, RollUp(columns, layout, groups));
  }
  return rows - static_cast<int64_t>(groups.groups()) - added;
}

}  // namespace

Result<Combined> SortAndCombine(std::vector<NarrowRows> parts, const Layout& layout) {
  TAMP_ASSIGN(NarrowRows rows, JoinParts(std::move(parts), layout));
  Columns columns;
  for (NarrowColumn& column : rows) columns.push_back(std::move(column.codes));
  TAMP_ASSIGN(const int64_t folded_rows, CombineColumns(columns, layout));
  for (size_t column = 0; column < rows.size(); ++column) rows[column].codes = std::move(columns[column]);
  return Combined{std::move(rows), folded_rows};
}

}  // namespace tamp::merge_rollup
