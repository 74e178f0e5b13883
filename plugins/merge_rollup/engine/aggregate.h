#pragma once

#include <cstdint>
#include <map>
#include <span>

#include "common/columnar/batch.h"
#include "common/columnar/code_ranking.h"

// Each function gives one value per group. Nulls are skipped, and a group of nulls alone gives null.
namespace tamp::merge_rollup {

struct Sums {
  ArrayPtr values;
  // For a group whose total does not fit the type: how many times the type's largest value (or, if negative, its
  // smallest) has to be added to the group's entry in `values`. It is the least number that will do.
  std::map<uint32_t, int64_t> excess;
};
Result<Sums> Sum(const arrow::Array& values, const Ranking& groups);

// The sums over several rows per group, whose total is exact. `group_of_row` is ascending, and gives each group at
// least one row more than its excess.
Result<ArrayPtr> SpreadSums(const Sums& sums, std::span<const uint32_t> group_of_row);

// NaN counts as larger than any number.
Result<ArrayPtr> Min(const arrow::Array& values, const Ranking& groups);
Result<ArrayPtr> Max(const arrow::Array& values, const Ranking& groups);

// The row that has each group's earliest or latest value. Without `times`, and among equal ones, position decides.
RawVector<uint32_t> PickRows(const arrow::Array& values, const arrow::Array* times, bool latest, const Ranking& groups);

}  // namespace tamp::merge_rollup
