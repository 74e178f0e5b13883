#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/model/table_definition.h"
#include "plugins/merge_rollup/config.h"

namespace tamp::merge_rollup {

struct Metric {
  int column = 0;
  Aggregation aggregation = Aggregation::kSum;
  std::optional<int> time_column;  // Holds the original time of a firstWithTime or lastWithTime value.
};

// Where things lie in the batches of one merge: the schema's columns, then the hidden ones, which together are what
// is stored, then the bucket and the partition, which together are a row's *division*. Rows of different divisions
// never share a segment.
struct Layout {
  MergeType type = MergeType::kConcat;
  std::vector<std::string> hidden_columns;
  int stored_columns = 0;
  std::optional<int> time_column;
  std::optional<int> bucket_column;     // Int64, and null for a row with no time.
  std::optional<int> partition_column;  // Int32.
  std::vector<Metric> metrics;
  std::vector<int> order;  // The columns that order the output, the division first. Rows equal in all may combine.
  bool keeps_input_order = false;
};

// The column that holds the original time of a metric, in epoch nanoseconds.
std::string HiddenTimeColumn(const std::string& metric);

// `inputs_keep_times` says whether any input may have such columns.
Layout PlanLayout(const TableDefinition& table, const MergeSettings& settings, bool inputs_keep_times);

}  // namespace tamp::merge_rollup
