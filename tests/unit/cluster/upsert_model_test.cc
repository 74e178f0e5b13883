#include "tests/unit/cluster/upsert_model.h"

namespace tamp::test {
namespace {

constexpr int kSteps = 40;

TEST_P(UpsertModelTest, RowsAndCountsEqualTheModelsAfterEveryStep) {
  Begin();
  for (int step = 0; step < kSteps; ++step) {
    SCOPED_TRACE(fmt::format("seed {}, step {}", GetParam(), step));
    Step();
    ASSERT_NO_FATAL_FAILURE(Check());
  }
}

INSTANTIATE_TEST_SUITE_P(Seed, UpsertModelTest, testing::Range(0, Seeds()));

}  // namespace
}  // namespace tamp::test
