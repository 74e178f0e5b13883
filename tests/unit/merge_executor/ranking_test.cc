#include <gtest/gtest.h>

#include <map>
#include <random>

#include "common/columnar/code_ranking.h"
#include "plugins/merge_rollup/engine/limits.h"

namespace tamp {
namespace {

// The property test's tables are too small to grow the hash table or to need several radix passes over wide items.
TEST(RankCodes, AgreesWithSortingAtEveryWidthAndCardinality) {
  constexpr size_t kRows = 40'000;
  std::mt19937_64 random(1);
  for (const int bits : {1, 12, 48, 49, 64}) {
    for (const size_t cardinality : {size_t{3}, kRows / 5, kRows * 2}) {
      SCOPED_TRACE(testing::Message() << bits << " bits, " << cardinality << " values");
      std::vector<uint64_t> pool(cardinality);
      for (uint64_t& code : pool) code = random() >> (64 - bits);
      std::vector<uint64_t> codes(kRows);
      std::map<uint64_t, uint32_t> first_rows;
      for (uint32_t row = 0; row < kRows; ++row) first_rows.emplace(codes[row] = pool[random() % cardinality], row);

      const Ranking ranking = RankCodes(codes, bits);

      ASSERT_EQ(ranking.groups(), first_rows.size());
      size_t group = 0;
      for (const auto& [code, row] : first_rows) ASSERT_EQ(ranking.first_row_of_group[group++], row);
      for (size_t row = 0; row < kRows; ++row) {
        ASSERT_EQ(codes[ranking.first_row_of_group[ranking.group_of_row[row]]], codes[row]);
      }
    }
  }
}

TEST(PlanLimits, NeverSharesOutMoreThanItIsGiven) {
  for (const int64_t memory : {int64_t{32} << 20, int64_t{256} << 20, int64_t{64} << 30}) {
    for (const int threads : {1, 2, 64}) {
      const merge_rollup::Limits limits = merge_rollup::PlanLimits(memory, threads);
      EXPECT_LE(limits.threads, threads);
      EXPECT_GT(limits.shelf_bytes, 0);
      EXPECT_LT(limits.sort_bytes * limits.threads + limits.waiting_bytes + limits.shelf_bytes + limits.passing_bytes +
                    limits.shared_text_bytes,
                memory);
    }
  }
}

}  // namespace
}  // namespace tamp
