#include "plugins/merge_rollup/engine/aggregate.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/type.h>
#include <arrow/util/bit_util.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <type_traits>

#include "common/columnar/arrays.h"
#include "common/columnar/row_order.h"

namespace tamp::merge_rollup {
namespace {

using Int128 = __int128_t;

template <typename Visit>
auto ForNumberType(const arrow::DataType& type, const Visit& visit) -> decltype(visit(0)) {
  switch (type.id()) {
    case arrow::Type::INT32:
      return visit(int32_t{});
    case arrow::Type::INT64:
      return visit(int64_t{});
    case arrow::Type::FLOAT:
      return visit(float{});
    case arrow::Type::DOUBLE:
      return visit(double{});
    case arrow::Type::DECIMAL128:
      return visit(Int128{});
    default:
      return Invalid("sum, min and max need numbers");
  }
}

// The first and the last value of a column's type, in the order of values.
template <typename T>
struct Range {
  explicit Range(const arrow::DataType& type) {
    if constexpr (std::is_same_v<T, Int128>) {
      for (int digit = 0; digit < static_cast<const arrow::DecimalType&>(type).precision(); ++digit) {
        high = high * 10 + 9;
      }
      low = -high;
    } else if constexpr (std::is_floating_point_v<T>) {
      low = -std::numeric_limits<T>::infinity();
      high = std::numeric_limits<T>::quiet_NaN();
    } else {
      low = std::numeric_limits<T>::min();
      high = std::numeric_limits<T>::max();
    }
  }

  T low = 0;
  T high = 0;
};

// `results` has a place for each group. With many groups, fetching that place is most of the work.
template <typename T, typename Folded, typename Visit>
void ForEachValue(const arrow::Array& values, const Ranking& groups, const Folded* results, const Visit& visit) {
  constexpr int64_t kLookAhead = 32;
  const auto* bytes = values.data()->GetValues<char>(1, values.offset() * int64_t{sizeof(T)});
  const uint32_t* group_of_row = groups.group_of_row.data();
  const int64_t rows = values.length();
  const bool has_nulls = values.null_count() > 0;
  for (int64_t row = 0; row < rows; ++row) {
    __builtin_prefetch(results + group_of_row[std::min(row + kLookAhead, rows - 1)]);
    if (has_nulls && values.IsNull(row)) continue;
    T value;  // Arrow does not align decimals as the compiler expects.
    std::memcpy(&value, bytes + row * sizeof(T), sizeof(T));
    visit(group_of_row[row], value);
  }
}

// `results` as an array, null for the groups that have no value.
ArrayPtr PerGroup(const arrow::Array& values, const Ranking& groups, std::shared_ptr<arrow::Buffer> results) {
  std::shared_ptr<arrow::Buffer> validity;
  if (values.null_count() > 0) {
    const RawVector<uint8_t> bits((groups.groups() + 7) / 8, 0);
    for (int64_t row = 0; row < values.length(); ++row) {
      if (values.IsValid(row)) arrow::bit_util::SetBit(bits.data(), groups.group_of_row[row]);
    }
    validity = bits.buffer();
  }
  return arrow::MakeArray(arrow::ArrayData::Make(values.type(), static_cast<int64_t>(groups.groups()),
                                                 {std::move(validity), std::move(results)}));
}

// Whole multiples of a type's limits that were taken out of a running total to keep it in range.
struct Carries {
  int64_t highs = 0;
  int64_t lows = 0;
};

// Cancels what can be cancelled, so that the result depends on the total alone and not on the order of its terms.
template <typename T>
int64_t Settle(const Range<T>& range, Carries carries, T& total) {
  // An integer's limits add up to -1, and a decimal's to 0.
  const int64_t pairs = std::min(carries.highs, carries.lows);
  Int128 rest = Int128{total} + Int128{pairs} * (range.high + range.low);
  carries = {carries.highs - pairs, carries.lows - pairs};
  while (true) {
    if (carries.highs > 0 && rest <= 0) {
      rest += range.high;
      --carries.highs;
    } else if (carries.lows > 0 && rest >= 0) {
      rest += range.low;
      --carries.lows;
    } else if (rest < range.low) {
      rest -= range.low;
      ++carries.lows;
    } else {
      total = static_cast<T>(rest);
      return carries.highs - carries.lows;
    }
  }
}

template <typename T>
Sums SumExactly(const arrow::Array& values, const Ranking& groups) {
  const Range<T> range(*values.type());
  const RawVector<T> totals(groups.groups(), 0);
  std::map<uint32_t, Carries> carried;
  ForEachValue<T>(values, groups, totals.data(), [&](uint32_t group, T value) {
    T& total = totals[group];
    T sum = 0;
    if (!__builtin_add_overflow(total, value, &sum) && sum >= range.low && sum <= range.high) [[likely]] {
      total = sum;
    } else {
      total = total - (value > 0 ? range.high : range.low) + value;
      ++(value > 0 ? carried[group].highs : carried[group].lows);
    }
  });
  Sums sums;
  for (const auto& [group, carries] : carried) {
    if (const int64_t excess = Settle(range, carries, totals[group]); excess != 0) sums.excess[group] = excess;
  }
  sums.values = PerGroup(values, groups, totals.buffer());
  return sums;
}

template <typename T>
Sums SumFloats(const arrow::Array& values, const Ranking& groups) {
  // Only -0.0 leaves every value as it is.
  const RawVector<double> totals(groups.groups(), -0.0);
  ForEachValue<T>(values, groups, totals.data(), [&](uint32_t group, T value) { totals[group] += value; });
  if constexpr (std::is_same_v<T, double>) return {PerGroup(values, groups, totals.buffer())};
  const RawVector<T> narrowed(totals.size());
  std::ranges::transform(totals, narrowed.begin(), [](double total) { return static_cast<T>(total); });
  return {PerGroup(values, groups, narrowed.buffer())};
}

template <typename T>
bool Before(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) return OrderedCode(a) < OrderedCode(b);
  return a < b;
}

template <bool kLargest>
Result<ArrayPtr> Extreme(const arrow::Array& values, const Ranking& groups) {
  return ForNumberType(*values.type(), [&]<typename T>(T /*tag*/) -> Result<ArrayPtr> {
    const Range<T> range(*values.type());
    const RawVector<T> best(groups.groups(), kLargest ? range.low : range.high);
    ForEachValue<T>(values, groups, best.data(), [&](uint32_t group, T value) {
      // An index instead of a branch, which the data would make unpredictable.
      const std::array<T, 2> choices{best[group], value};
      best[group] = choices[kLargest ? Before(choices[0], value) : Before(value, choices[0])];
    });
    return PerGroup(values, groups, best.buffer());
  });
}

}  // namespace

Result<Sums> Sum(const arrow::Array& values, const Ranking& groups) {
  return ForNumberType(*values.type(), [&]<typename T>(T /*tag*/) -> Result<Sums> {
    if constexpr (std::is_floating_point_v<T>) {
      return SumFloats<T>(values, groups);
    } else {
      return SumExactly<T>(values, groups);
    }
  });
}

Result<ArrayPtr> SpreadSums(const Sums& sums, std::span<const uint32_t> group_of_row) {
  TAMP_ASSIGN(const ArrayPtr spread, TakeRows(sums.values, group_of_row));
  return ForNumberType(*spread->type(), [&]<typename T>(T /*tag*/) -> Result<ArrayPtr> {
    const Range<T> range(*spread->type());
    T* out = spread->data()->GetMutableValues<T>(1);
    int64_t place = 0;
    for (size_t row = 0; row < group_of_row.size(); ++row) {
      place = row > 0 && group_of_row[row] == group_of_row[row - 1] ? place + 1 : 0;
      const auto found = sums.excess.find(group_of_row[row]);
      const int64_t excess = found == sums.excess.end() ? 0 : found->second;
      if (place < std::abs(excess)) out[row] = excess > 0 ? range.high : range.low;
      if (place > std::abs(excess)) out[row] = 0;
    }
    return spread;
  });
}

Result<ArrayPtr> Min(const arrow::Array& values, const Ranking& groups) { return Extreme<false>(values, groups); }
Result<ArrayPtr> Max(const arrow::Array& values, const Ranking& groups) { return Extreme<true>(values, groups); }

RawVector<uint32_t> PickRows(const arrow::Array& values, const arrow::Array* times, bool latest,
                             const Ranking& groups) {
  const int64_t* raw_times = times == nullptr ? nullptr : times->data()->GetValues<int64_t>(1);
  const auto time_of = [&](uint32_t row) { return raw_times != nullptr && times->IsValid(row) ? raw_times[row] : 0; };
  RawVector<uint32_t> picked(groups.groups());
  std::ranges::copy(groups.first_row_of_group, picked.begin());
  for (uint32_t row = 0; row < groups.group_of_row.size(); ++row) {
    if (values.IsNull(row)) continue;
    uint32_t& best = picked[groups.group_of_row[row]];
    if (values.IsNull(best) || (latest ? time_of(row) >= time_of(best) : time_of(row) < time_of(best))) best = row;
  }
  return picked;
}

}  // namespace tamp::merge_rollup
