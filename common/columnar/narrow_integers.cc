#include <algorithm>
#include <bit>
#include <numeric>
#include <type_traits>

#include "common/columnar/code_arrays.h"
#include "common/columnar/integer_bounds.h"
#include "common/columnar/narrow_column.h"
#include "common/columnar/vectorized.h"

namespace tamp {
namespace {

// The values of a chunk are all `min` and a multiple of `step`, which is 0 if they are the same.
struct Spacing {
  int64_t min = 0;
  int64_t max = 0;
  uint64_t step = 0;
  uint64_t least_code = 0;  // In a chunk that has a scale.
};

uint64_t Distance(int64_t from, int64_t to) { return static_cast<uint64_t>(to) - static_cast<uint64_t>(from); }

// A multiple of a number is divided by it with a shift and a wrapping product.
struct ExactDivisor {
  explicit ExactDivisor(uint64_t divisor) : shift(std::countr_zero(divisor)), inverse(divisor >> shift) {
    // Each round of Newton's method doubles the correct bits, of which there are three at first.
    for (int round = 0; round < 5; ++round) inverse *= 2 - (divisor >> shift) * inverse;
  }

  int shift;
  uint64_t inverse;
};

// Rounded times are far apart, but on a grid. A few rows suggest its step, and the others confirm it.
template <typename T>
uint64_t CommonStep(const arrow::Array& chunk, int64_t min, int64_t max) {
  constexpr int64_t kSampleRows = 64;
  const T* values = chunk.data()->GetValues<T>(1);
  const int64_t rows = chunk.length();
  uint64_t step = Distance(min, max);
  for (int64_t row = 0; row < rows && step > 1; row += rows / kSampleRows + 1) {
    if (chunk.IsValid(row)) step = std::gcd(step, Distance(min, values[row]));
  }
  for (int64_t row = 0; row < rows && step > 1;) {
    const ExactDivisor divisor(step);
    const uint64_t most = Distance(min, max) / step;
    // Any number but a multiple comes out larger than the largest quotient.
    while (row < rows && std::rotr(Distance(min, values[row]) * divisor.inverse, divisor.shift) <= most) ++row;
    if (row < rows && chunk.IsValid(row)) step = std::gcd(step, Distance(min, values[row]));
    for (++row; row < rows && chunk.IsNull(row);) ++row;
  }
  return step;
}

template <typename T>
std::optional<Spacing> SpacingOfValues(const arrow::Array& chunk) {
  const auto bounds = BoundsOf<T>(chunk);
  if (!bounds) return std::nullopt;
  return Spacing{bounds->min, bounds->max, CommonStep<T>(chunk, bounds->min, bounds->max)};
}

// Nothing if every row is null.
std::optional<Spacing> SpacingOf(const NarrowColumn& chunk) {
  if (!chunk.scale) {
    return chunk.codes->type_id() == arrow::Type::INT32 ? SpacingOfValues<int32_t>(*chunk.codes)
                                                        : SpacingOfValues<int64_t>(*chunk.codes);
  }
  return VisitCodes(*chunk.codes, [&]<typename Code>(const Code* /*codes*/) -> std::optional<Spacing> {
    const auto bounds = BoundsOf<Code>(*chunk.codes);
    if (!bounds) return std::nullopt;
    const Scale& scale = *chunk.scale;
    return Spacing{static_cast<int64_t>(scale.base + scale.step * bounds->min),
                   static_cast<int64_t>(scale.base + scale.step * bounds->max),
                   bounds->min == bounds->max ? 0 : scale.step, bounds->min};
  });
}

std::optional<Spacing> Together(std::span<const std::optional<Spacing>> spacings) {
  std::optional<Spacing> all;
  for (const std::optional<Spacing>& one : spacings) {
    if (!one) continue;
    const Spacing before = all.value_or(*one);
    const int64_t min = std::min(before.min, one->min);
    const uint64_t gap = Distance(min, std::max(before.min, one->min));
    all = Spacing{min, std::max(before.max, one->max), std::gcd(std::gcd(before.step, one->step), gap)};
  }
  return all;
}

// Both a value and a code on another scale become a code by `((in - origin) >> shift) * factor + first`.
struct Rescaling {
  uint64_t origin = 0;
  int shift = 0;
  uint32_t factor = 0;
  uint32_t first = 0;

  template <typename In, typename Code>
  void Apply(const In* in, int64_t rows, Code* out) const {
    using Bits = std::conditional_t<sizeof(In) == sizeof(uint64_t), uint64_t, uint32_t>;
    Vectorized([=, to = *this] {
      for (int64_t row = 0; row < rows; ++row) {
        const Bits steps = (static_cast<Bits>(in[row]) - static_cast<Bits>(to.origin)) >> to.shift;
        out[row] = static_cast<Code>(static_cast<uint32_t>(steps) * to.factor + to.first);
      }
    });
  }
};

template <typename Code>
void WriteCodes(const NarrowColumn& chunk, const Spacing& spacing, const Scale& scale, Code* out) {
  const arrow::ArrayData& data = *chunk.codes->data();
  const auto first = static_cast<uint32_t>((static_cast<uint64_t>(spacing.min) - scale.base) / scale.step);
  if (spacing.step == 0) {
    std::fill_n(out, data.length, static_cast<Code>(first));
  } else if (chunk.scale) {
    const Rescaling rescaling{spacing.least_code, 0, static_cast<uint32_t>(spacing.step / scale.step), first};
    VisitCodes(*chunk.codes, [&](const auto* codes) { rescaling.Apply(codes, data.length, out); });
  } else {
    const ExactDivisor divisor(scale.step);
    const Rescaling rescaling{scale.base, divisor.shift, static_cast<uint32_t>(divisor.inverse)};
    data.type->id() == arrow::Type::INT32 ? rescaling.Apply(data.GetValues<int32_t>(1), data.length, out)
                                          : rescaling.Apply(data.GetValues<int64_t>(1), data.length, out);
  }
}

}  // namespace

std::optional<NarrowColumn> NarrowIntegers(std::span<const NarrowColumn> chunks) {
  const auto& type = chunks.front().scale ? chunks.front().scale->type : chunks.front().codes->type();
  if (type->id() != arrow::Type::INT32 && type->id() != arrow::Type::INT64 && type->id() != arrow::Type::TIMESTAMP)
    return std::nullopt;
  std::vector<std::optional<Spacing>> spacings;
  for (const NarrowColumn& chunk : chunks) spacings.push_back(SpacingOf(chunk));
  const Spacing all = Together(spacings).value_or(Spacing());
  const uint64_t step = std::max<uint64_t>(all.step, 1);
  const uint64_t largest = Distance(all.min, all.max) / step;
  if (largest >> (type->bit_width() / 2) != 0) return std::nullopt;

  const auto scale = std::make_shared<const Scale>(Scale{type, largest + 1, static_cast<uint64_t>(all.min), step});
  const auto write = [&](size_t index, auto* out) {
    WriteCodes(chunks[index], spacings[index].value_or(Spacing{all.min, all.min}), *scale, out);
  };
  return NarrowColumn{JoinAsCodes(CodesOf(chunks), scale->codes, write), scale};
}

}  // namespace tamp
