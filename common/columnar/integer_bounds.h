#pragma once

#include <arrow/array/array_base.h>
#include <arrow/util/bit_util.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>

#include "common/columnar/vectorized.h"

namespace tamp {

template <typename T>
struct IntegerBounds {
  T min = std::numeric_limits<T>::max();
  T max = std::numeric_limits<T>::min();
};

// Of an array whose values are stored as T. Nothing if every row is null.
template <typename T>
std::optional<IntegerBounds<T>> BoundsOf(const arrow::Array& array) {
  const int64_t rows = array.length();
  if (array.null_count() == rows) return std::nullopt;
  const T* values = array.data()->GetValues<T>(1);
  const auto bounds_of = [rows](auto value_at) {
    T min = value_at(0);
    T max = min;
    for (int64_t row = 0; row < rows; ++row) {
      const T value = value_at(row);
      min = value < min ? value : min;
      max = value > max ? value : max;
    }
    return IntegerBounds<T>{min, max};
  };
  if (array.null_count() == 0) return Vectorized([=] { return bounds_of([=](int64_t row) { return values[row]; }); });
  int64_t some_valid = 0;
  while (array.IsNull(some_valid)) ++some_valid;
  // A product instead of a branch, which scattered nulls would make unpredictable.
  return bounds_of([=, bits = array.null_bitmap_data(), offset = array.offset()](int64_t row) {
    return values[some_valid + (row - some_valid) * int64_t{arrow::bit_util::GetBit(bits, offset + row)}];
  });
}

}  // namespace tamp
