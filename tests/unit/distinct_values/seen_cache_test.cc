#include "plugins/distinct_values/seen_cache.h"

#include <gtest/gtest.h>

#include <random>
#include <vector>

namespace tamp::distinct_values {
namespace {

TEST(SeenCacheTest, IsAnExactLru) {
  for (const int64_t capacity : {1, 2, 10}) {
    std::mt19937 random(capacity);
    SeenCache cache;
    std::vector<std::string> model;  // The least recently used first.
    for (int step = 0; step < 2000; ++step) {
      const std::string tuple = std::to_string(random() % 15);
      const bool known = std::erase(model, tuple) > 0;
      const bool adds = random() % 2 == 0;
      if (known || adds) model.push_back(tuple);
      const int64_t excess = std::max<int64_t>(std::ssize(model) - capacity, 0);
      model.erase(model.begin(), model.begin() + excess);
      ASSERT_EQ(adds ? cache.Add("t", tuple, {capacity, INT64_MAX}) : cache.Contains("t", tuple), adds ? excess : known)
          << step;
    }
  }
}

TEST(SeenCacheTest, TablesShareItsMemoryAndNothingElse) {
  const SeenCache::Limits room_for_two{100, 2 * (SeenCache::kEntryBytes + 1)};
  SeenCache cache;
  EXPECT_EQ(cache.Add("t", "a", room_for_two), 0);
  EXPECT_FALSE(cache.Contains("u", "a"));
  EXPECT_EQ(cache.Add("u", "b", room_for_two), 0);
  EXPECT_TRUE(cache.Contains("t", "a"));
  EXPECT_EQ(cache.Add("t", "c", room_for_two), 1);
  EXPECT_FALSE(cache.Contains("u", "b"));
  EXPECT_EQ(cache.Shrink("t", {0, INT64_MAX}), 2);
}

}  // namespace
}  // namespace tamp::distinct_values
