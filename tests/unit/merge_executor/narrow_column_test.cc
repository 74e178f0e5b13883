#include "common/columnar/narrow_column.h"

#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/concatenate.h>
#include <arrow/buffer_builder.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "common/columnar/arrays.h"
#include "common/columnar/row_order.h"
#include "common/columnar/shared_texts.h"
#include "tests/support/results.h"

namespace tamp::test {
namespace {

using Integers = std::vector<std::optional<int64_t>>;

// Its nulls lie over values far from the others, and it is a slice.
template <typename T>
ArrayPtr IntegerChunk(const Integers& values) {
  std::vector<T> stored{0};
  arrow::TypedBufferBuilder<bool> valid;
  EXPECT_TRUE(valid.Append(true).ok());
  for (const std::optional<int64_t>& value : values) {
    stored.push_back(static_cast<T>(value.value_or(0x1234'5678'9abc'def1 + std::ssize(stored))));
    EXPECT_TRUE(valid.Append(value.has_value()).ok());
  }
  const int64_t rows = std::ssize(stored);
  using Array = arrow::TypeTraits<typename arrow::CTypeTraits<T>::ArrowType>::ArrayType;
  return Array(rows, arrow::Buffer::FromVector(std::move(stored)), *valid.Finish()).Slice(1);
}

ArrayPtr TextChunk(const std::vector<std::optional<std::string>>& texts) {
  arrow::StringBuilder builder;
  for (const auto& text : texts) EXPECT_TRUE((text ? builder.Append(*text) : builder.AppendNull()).ok());
  return *builder.Finish();
}

// The column has these values, and its codes and keys order as they do.
void ExpectStandsFor(const NarrowColumn& column, const ArrayPtr& values) {
  ASSERT_TRUE(Must(SameValues(ValuesOf(column), values)));
  const Ranking by_code = Must(RankRows({&column.codes, 1}, values->length()));
  const Ranking by_value = Must(RankRows({&values, 1}, values->length()));
  ASSERT_TRUE(std::ranges::equal(by_code.group_of_row, by_value.group_of_row));
  for (int64_t row = 0; row < values->length(); row += 1 + values->length() / 500) {
    std::string key;
    std::string expected;
    AppendSortKey(column, row, key);
    AppendSortKey(*values, row, expected);
    ASSERT_EQ(key, expected) << "row " << row;
  }
}

template <typename T>
ArrayPtr RandomGridChunk(std::mt19937_64& random, uint64_t base, uint64_t step, uint64_t steps) {
  const uint64_t null_odds = std::array{1U, 3U, 1000U, 1000U}[random() % 4];
  const uint64_t stride = 1 + random() % 3;
  const uint64_t first = random() % steps;
  Integers values(1 + random() % 400);
  for (std::optional<int64_t>& value : values) {
    // The odd row lies between the steps that the others suggest.
    const uint64_t place = first + (random() % 200 == 0 ? 1 : random() % steps * stride);
    if (random() % null_odds != 0) value = static_cast<int64_t>(base + step * place);
  }
  return IntegerChunk<T>(values);
}

TEST(NarrowColumn, JoinsIntegersOfAnyGridWhateverFormTheirChunksHave) {
  std::map<int, int> joins_by_width;
  for (uint64_t seed = 1; seed <= 600 && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937_64 random(seed);
    const auto pick = [&](std::initializer_list<int64_t> choices) {
      return choices.begin()[random() % choices.size()];
    };
    const int64_t base = pick({0, -77, INT64_MIN, INT64_MAX - 1000, INT32_MIN, 1'705'276'800'000});
    const int64_t step = pick({1, 1, 2, 7, 3'600'000, int64_t{1} << 40, (int64_t{1} << 55) + 1});
    const int64_t steps = pick({1, 2, 60, 256, 16'000, 65'536, 1 << 30, int64_t{1} << 33});
    arrow::ArrayVector arrays;
    std::vector<NarrowColumn> chunks;
    for (int64_t count = pick({1, 2, 5}); count > 0; --count) {
      arrays.push_back(
          (seed % 3 == 0 ? RandomGridChunk<int32_t> : RandomGridChunk<int64_t>)(random, base, step, steps));
      NarrowColumn& chunk = chunks.emplace_back(NarrowColumn{arrays.back()});
      if (random() % 2 == 0) chunk = Must(JoinNarrow({&chunk, 1}, /*ordered=*/true));
      const auto skipped = static_cast<int64_t>(random() % arrays.back()->length());
      arrays.back() = arrays.back()->Slice(skipped);
      chunk.codes = chunk.codes->Slice(skipped);
    }
    const ArrayPtr all = *arrow::Concatenate(arrays);

    const NarrowColumn joined = Must(JoinNarrow(chunks, /*ordered=*/true));

    ExpectStandsFor(joined, all);
    EXPECT_TRUE(Must(JoinValues(chunks))->Equals(all));
    ++joins_by_width[joined.scale ? joined.codes->type()->byte_width() : 0];
  }
  for (const int width : {0, 1, 2, 4}) EXPECT_GT(joins_by_width[width], 20) << width << " bytes";
}

TEST(NarrowColumn, GivesTheHoursOfTenDaysOneByteEach) {
  Integers hours{std::nullopt};
  for (int64_t hour = 0; hour < 240; ++hour) hours.emplace_back(1'705'276'800'000 + hour * 3'600'000);
  const NarrowColumn wide{IntegerChunk<int64_t>(hours)};

  EXPECT_EQ(SavedBytesPerRow({NarrowIntegers({&wide, 1}).value_or(wide)}), 7);
}

// Every text comes twice, so that the chunk is worth a dictionary.
ArrayPtr NumberedTexts(int first, int count) {
  std::vector<std::optional<std::string>> texts{std::nullopt};
  for (int i = first + count; i-- > first;) texts.insert(texts.end(), 2, std::to_string(i * 7919 % 1'000'003));
  return TextChunk(texts);
}

TEST(SharedTexts, ALongTextAmongManyShortOnesIsNotSpelledOutBesideDistinctRows) {
  const NarrowColumn many_short{NumberedTexts(0, 5000)};
  const NarrowColumn one_long{TextChunk(std::vector<std::optional<std::string>>(1000, std::string(8000, 'x')))};
  std::vector<std::optional<std::string>> distinct(20'000);
  for (size_t i = 0; i < distinct.size(); ++i) distinct[i] = std::to_string(i);
  SharedTexts texts(1 << 30);
  texts.Share(0, Must(JoinNarrow({&many_short, 1}, /*ordered=*/true)));
  const std::array runs{NarrowColumn{TextChunk(distinct)},
                        texts.Share(0, Must(JoinNarrow({&one_long, 1}, /*ordered=*/true)))};
  ASSERT_TRUE(texts.Seal().ok());

  EXPECT_LT(ByteSize(*Must(JoinValues(runs))), 1 << 20);
}

TEST(SharedTexts, JoinsRunsInOrderWhetherAllSomeOrNoneOfThemFit) {
  const arrow::ArrayVector arrays{NumberedTexts(0, 200), NumberedTexts(100, 600), NumberedTexts(500, 70'000)};
  const ArrayPtr all = *arrow::Concatenate(arrays);
  for (const auto& [memory_bytes, expected_to_fit] : {std::pair(0, 0), {100'000, 2}, {1 << 30, 3}}) {
    for (const bool ordered : {false, true}) {
      SCOPED_TRACE(testing::Message() << memory_bytes << " bytes, ordered " << ordered);
      SharedTexts texts(memory_bytes);
      std::vector<NarrowColumn> runs;
      for (const ArrayPtr& array : arrays) {
        const NarrowColumn dense{array};
        runs.push_back(texts.Share(3, Must(JoinNarrow({&dense, 1}, ordered))));
      }
      ASSERT_TRUE(texts.Seal().ok());

      const NarrowColumn joined = Must(JoinNarrow(runs, /*ordered=*/true));

      EXPECT_EQ(std::ranges::count_if(runs, [](const NarrowColumn& run) { return run.scale != nullptr; }),
                expected_to_fit);
      ExpectStandsFor(joined, all);
      EXPECT_TRUE(Must(SameValues(ValuesOf(texts.Share(3, joined)), all)));
    }
  }
}

}  // namespace
}  // namespace tamp::test
