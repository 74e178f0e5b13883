#include "common/model/row_ids.h"

#include <random>
#include <set>

#include "tests/support/results.h"

namespace tamp::test {
namespace {

using Model = std::set<int64_t>;

constexpr int64_t kWrap = int64_t{1} << 32;

Model Members(const RowIds& ids) {
  const std::vector<int64_t> all = ids.Between(0, INT64_MAX);
  return {all.begin(), all.end()};
}

// Scattered ids and a run, on both sides of the point where ids pass 32 bits.
std::pair<RowIds, Model> RandomSet(std::mt19937& random) {
  const auto pick = [&] { return kWrap - 70'000 + static_cast<int64_t>(random() % 140'000); };
  const int64_t first = pick();
  const auto count = static_cast<int64_t>(random() % 3 == 0 ? 0 : random() % 9000);
  std::pair<RowIds, Model> set(RowIds::Range(first, count), {});
  for (int64_t id = first; id < first + count; ++id) set.second.insert(id);
  for (auto left = random() % 300; left > 0; --left) set.first.Add(*set.second.insert(pick()).first);
  return set;
}

TEST(RowIds, BehaveLikeASet) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937 random(seed);
    const auto [a, in_a] = RandomSet(random);
    const auto [b, in_b] = RandomSet(random);
    Model both, only_a, either = in_b, positions, ranked;
    int64_t rank = 0;
    for (const int64_t id : in_a) {
      either.insert(id);
      (in_b.contains(id) ? both : only_a).insert(id);
      if (in_b.contains(id)) positions.insert(rank);
      if (rank >= 100 && rank < 5100) ranked.insert(id);
      ASSERT_EQ(b.Contains(id), in_b.contains(id));
      ++rank;
    }
    EXPECT_EQ(a.size(), rank);
    EXPECT_EQ(Members(a & b), both);
    EXPECT_EQ(a.CountShared(b), std::ssize(both));
    EXPECT_EQ(Members(a - b), only_a);
    EXPECT_EQ(Members(a | b), either);
    EXPECT_EQ(Members(b.PositionsIn(a)), positions);
    EXPECT_EQ(Members(a.ByRank(100, 5000)), ranked);
    EXPECT_EQ(Members(Must(RowIds::FromText(a.ToText()))), in_a);
    EXPECT_TRUE(((a | b) - b - a).empty());
    EXPECT_EQ(a == b, in_a == in_b);
  }
}

// Roaring changes a block's layout at 4,096 members, and a Delta reader tells the layout by that count.
TEST(RowIds, PositionsInARangeHaveTheSameBytesAsIfAddedOneByOne) {
  std::mt19937 random(1);
  for (const int64_t first : {int64_t{0}, int64_t{12'345}, kWrap - 500, kWrap + 77}) {
    for (const int64_t count : {1, 4096, 4100, 5000, 140'000}) {
      for (const unsigned per_mille : {1, 62, 500, 820, 999, 1000}) {
        RowIds members = RowIds::Range(first + count, 10);
        RowIds positions;
        for (int64_t position = 0; position < count; ++position) {
          if (random() % 1000 >= per_mille) continue;
          members.Add(first + position);
          positions.Add(position);
        }
        EXPECT_TRUE(members.PositionsIn(RowIds::Range(first, count)).ToCanonicalBytes() == positions.ToCanonicalBytes())
            << per_mille << " per mille of " << count << " from " << first;
      }
    }
  }
}

// One chunk, of upper half 0; the cookie 12346; one container of three values, at offset 16; then 3, 4 and 700.
TEST(RowIds, TextIsRoaringsPortableFormat) {
  const std::string text = "AQAAAAAAAAAAAAAAOjAAAAEAAAAAAAIAEAAAAAMABAC8Ag==";
  EXPECT_EQ(RowIds::Of(std::vector<int64_t>{3, 4, 700}).ToText(), text);
  EXPECT_EQ(RowIds().ToText(), "");
  for (const std::string& damaged : {text.substr(0, 40), text.substr(0, 12), "AAAA" + text, std::string("?")}) {
    EXPECT_THAT(RowIds::FromText(damaged), FailsWith(Code::kCorrupt, "damaged")) << damaged;
  }
}

}  // namespace
}  // namespace tamp::test
