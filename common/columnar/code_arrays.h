#pragma once

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/type_traits.h>
#include <arrow/util/bit_util.h>

#include <cstdint>
#include <span>

#include "common/columnar/arrays.h"
#include "common/columnar/raw_vector.h"

// Arrays of unsigned codes, which take one, two or four bytes each.
namespace tamp {

// Calls `visit` with a pointer to the first code.
template <typename Visit>
auto VisitCodes(const arrow::Array& codes, const Visit& visit) {
  if (codes.type_id() == arrow::Type::UINT8) return visit(codes.data()->GetValues<uint8_t>(1));
  if (codes.type_id() == arrow::Type::UINT16) return visit(codes.data()->GetValues<uint16_t>(1));
  return visit(codes.data()->GetValues<uint32_t>(1));
}

// One array with the rows and the nulls of `chunks`, in the fewest bytes that tell so many codes apart.
// `write(index, out)` stores the codes of a chunk, and may store anything for a null.
template <typename Write>
ArrayPtr JoinAsCodes(std::span<const ArrayPtr> chunks, uint64_t codes, const Write& write) {
  const auto join = [&]<typename Code>(Code /*tag*/) {
    const RawVector<Code> all(TotalRows(chunks));
    Code* out = all.data();
    for (size_t index = 0; index < chunks.size(); out += chunks[index++]->length()) write(index, out);
    const std::shared_ptr<arrow::Buffer> validity = JoinValidity(chunks);
    const uint8_t* bits = validity ? validity->data() : nullptr;
    for (size_t row = 0; bits != nullptr && row < all.size(); ++row) {
      all[row] *= static_cast<Code>(arrow::bit_util::GetBit(bits, row));
    }
    return arrow::MakeArray(
        arrow::ArrayData::Make(arrow::CTypeTraits<Code>::type_singleton(), std::ssize(all), {validity, all.buffer()}));
  };
  if (codes <= uint64_t{1} << 8) return join(uint8_t{});
  return codes <= uint64_t{1} << 16 ? join(uint16_t{}) : join(uint32_t{});
}

}  // namespace tamp
