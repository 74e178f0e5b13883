#include "common/keys/key_table.h"

#include <map>
#include <random>
#include <thread>

#include "tests/support/files.h"
#include "tests/support/results.h"

namespace tamp::test {
namespace {

using keys::KeyGroup;
using keys::KeyRecord;
using keys::KeyTable;
using keys::KeyTableLimits;
using PayloadsByKey = std::map<std::string, std::vector<std::string>>;

constexpr KeyTableLimits kRoomy{.run_bytes = 1 << 20, .held_bytes = 1 << 30, .group_bytes = 1 << 30};

struct Contents {
  PayloadsByKey payloads;
  size_t groups = 0;
  size_t most_keys_in_a_group = 0;
};

// Goes by the keys' numbers, so a wrong number shows as a wrong payload.
Status ReadGroup(KeyGroup& group, Contents& contents) {
  std::vector<std::pair<std::string, std::vector<std::string>>> numbered;
  while (true) {
    TAMP_ASSIGN(const std::span<const KeyRecord> records, group.Next());
    if (records.empty()) break;
    for (const KeyRecord& record : records) {
      if (record.key_number == numbered.size()) numbered.push_back({std::string(record.key), {}});
      numbered.at(record.key_number).second.emplace_back(record.payload);
    }
  }
  ++contents.groups;
  contents.most_keys_in_a_group = std::max(contents.most_keys_in_a_group, numbered.size());
  for (auto& entry : numbered) {
    if (!contents.payloads.insert(std::move(entry)).second) return Internal("a key has two numbers or two groups");
  }
  return {};
}

Result<Contents> Read(const KeyTable& table, size_t first_bucket = 0, size_t step = 1) {
  Contents contents;
  for (size_t bucket = first_bucket; bucket < KeyTable::kBuckets; bucket += step) {
    TAMP_TRY(table.ReadBucket(bucket, [&](KeyGroup& group) { return ReadGroup(group, contents); }));
  }
  return contents;
}

class KeyTableTest : public testing::Test {
 protected:
  static void AddNumbers(KeyTable& table, int count) {
    KeyTable::Writer writer(table, 0);
    for (int key = 0; key < count; ++key) Must(writer.Add(std::to_string(key)));
    Must(writer.Flush());
  }

  TempDir scratch_;
  std::atomic<bool> cancelled_ = false;
};

TEST_F(KeyTableTest, AgreesWithAMapWhateverItsLimits) {
  for (uint64_t seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937_64 random(seed);
    const auto one_of = [&](std::vector<int64_t> values) { return values[random() % values.size()]; };
    const KeyTableLimits limits{one_of({1, 2000, 1 << 20}), one_of({0, 20'000, 1 << 30}), one_of({0, 600, 1 << 30})};
    const int64_t keys = one_of({1, 40, 100'000});

    // Keys and payloads have zero bytes, are prefixes of one another, and pass the sizes that take one byte to write.
    const auto text = [](uint64_t number) {
      return std::string(number % 7 * 40, '\0') + std::string(number / 7 % 3, 'x');
    };
    std::array<std::vector<std::pair<std::string, std::string>>, 3> sources;
    PayloadsByKey expected;
    for (auto& records : sources) {
      records.resize(random() % (limits.run_bytes == 1 ? 100 : 1500));
      for (auto& [key, payload] : records) {
        const uint64_t number = random() % keys;
        key = text(number) + (number < 21 ? "" : std::to_string(number));
        payload = random() % 4 == 0 ? "" : text(random()) + std::to_string(random());
        expected[key].push_back(payload);
      }
    }

    KeyTable table(scratch_.path(), limits, cancelled_);
    std::vector<std::jthread> threads;
    for (size_t source = sources.size(); source-- > 0;) {
      threads.emplace_back([&, source] {
        KeyTable::Writer writer(table, source);
        for (const auto& [key, payload] : sources[source]) {
          const size_t half = payload.size() / 2;
          EXPECT_THAT(writer.Add(key, payload.substr(0, half), payload.substr(half)), IsOk());
        }
        EXPECT_THAT(writer.Flush(), IsOk());
      });
    }
    threads.clear();
    std::array<Contents, 2> halves;
    for (size_t half = 0; half < halves.size(); ++half) {
      threads.emplace_back([&, half] { halves[half] = Must(Read(table, half, halves.size())); });
    }
    threads.clear();

    halves[0].payloads.merge(halves[1].payloads);
    EXPECT_TRUE(halves[1].payloads.empty());
    EXPECT_TRUE(halves[0].payloads == expected);
    if (limits.held_bytes != 20'000) {
      EXPECT_EQ(table.spilled_bytes() > 0, limits.held_bytes == 0);
    }
  }
}

TEST_F(KeyTableTest, ABucketThatIsTooLargeComesAsSmallerGroups) {
  constexpr int64_t kGroupBytes = 2000;
  KeyTable table(scratch_.path(), {.run_bytes = 1 << 16, .group_bytes = kGroupBytes}, cancelled_);
  AddNumbers(table, 20'000);
  const Contents contents = Must(Read(table));
  EXPECT_EQ(contents.payloads.size(), 20'000);
  EXPECT_GT(contents.groups, KeyTable::kBuckets);
  EXPECT_LE(contents.most_keys_in_a_group, kGroupBytes / KeyTableLimits::kVisitorBytesPerRecord);
  EXPECT_TRUE(std::filesystem::is_empty(scratch_.path()));
}

TEST_F(KeyTableTest, AHotKeyIsStreamedAndNotSpreadOverAndOver) {
  constexpr int kHotRecords = 300'000;
  KeyTable table(scratch_.path(), {.run_bytes = 1 << 16, .group_bytes = 1 << 16}, cancelled_);
  AddNumbers(table, 2000);
  KeyTable::Writer writer(table, 1);
  std::vector<std::string> payloads;
  for (int i = 0; i < kHotRecords; ++i) Must(writer.Add("hot", payloads.emplace_back(std::to_string(i))));
  Must(writer.Flush());
  const int64_t first_round = table.spilled_bytes();

  const Contents contents = Must(Read(table));

  EXPECT_EQ(contents.payloads.size(), 2001);
  EXPECT_TRUE(contents.payloads.at("hot") == payloads);
  EXPECT_LT(table.spilled_bytes(), 3 * first_round);
}

TEST_F(KeyTableTest, ReadingStopsOnceCancelled) {
  KeyTable table(scratch_.path(), kRoomy, cancelled_);
  AddNumbers(table, 10);
  cancelled_ = true;
  EXPECT_THAT(Read(table).status(), FailsWith(Code::kCancelled, "cancelled"));
}

TEST_F(KeyTableTest, AScratchFolderThatIsMissingIsNamed) {
  KeyTable table(scratch_.path() / "gone", {.run_bytes = 1000}, cancelled_);
  KeyTable::Writer writer(table, 0);
  Must(writer.Add("key"));
  EXPECT_THAT(writer.Flush(), FailsWith(Code::kIo, "gone"));
}

}  // namespace
}  // namespace tamp::test
