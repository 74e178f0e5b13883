#pragma once

#include <optional>
#include <vector>

#include "plugins/merge_rollup/config.h"
#include "tests/unit/merge_executor/fixture.h"

// What a merge has to do, a row at a time. It shares no code with the executor.
namespace tamp::test {

struct ModelRow {
  Row values;
  std::vector<std::optional<int64_t>> times;  // By column: when each value was recorded.
};

struct ModelSegment {
  std::vector<ModelRow> rows;
  std::optional<TimeRange> time;
  std::optional<int32_t> partition;
};

Value TimeValue(const FieldSpec& field, int64_t epoch_ms);
ModelRow NewRow(const TableDefinition& table, Row values);
// The smallest and the largest value of an integer or decimal column.
std::pair<Int128, Int128> LimitsOf(const FieldSpec& field);

// The table has at most one partition column, of integers that are never null.
std::vector<ModelSegment> ModelMerge(const TableDefinition& table, const merge_rollup::MergeSettings& settings,
                                     std::vector<ModelRow> rows);

}  // namespace tamp::test
