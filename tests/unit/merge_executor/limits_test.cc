#include "plugins/merge_rollup/engine/limits.h"

#include <gtest/gtest.h>

namespace tamp::merge_rollup {
namespace {

TEST(Limits, WideRowsAreMergedFromFewerRunsAtOnce) {
  const Limits limits = PlanLimits(int64_t{100} << 20, 2);
  EXPECT_EQ(MostMergedRuns(limits, 10), limits.max_merged_runs);
  EXPECT_LT(MostMergedRuns(limits, 200), limits.max_merged_runs / 4);
  EXPECT_GE(MostMergedRuns(limits, 100'000), 2);
}

}  // namespace
}  // namespace tamp::merge_rollup
