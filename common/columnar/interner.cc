#include "common/columnar/interner.h"

#include <arrow/array/array_binary.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <limits>

namespace tamp {

// Finding a string takes three reads that depend on each other. Each is begun for many strings before any is awaited.
void Interner::Add(const arrow::BinaryArray& texts, std::span<int32_t> rows) {
  constexpr size_t kStep = 64;
  std::array<uint32_t, kStep> hashes{};
  std::array<int32_t, kStep> likely_ids{};
  for (size_t first = 0; first < rows.size(); first += kStep) {
    const std::span<int32_t> some = rows.subspan(first, std::min(kStep, rows.size() - first));
    const size_t mask = slots_.size() - 1;
    for (size_t i = 0; i < some.size(); ++i) {
      const std::string_view text = texts.GetView(some[i]);
      hashes[i] = static_cast<uint32_t>(XXH3_64bits(text.data(), text.size()));
      __builtin_prefetch(&slots_[hashes[i] & mask]);
    }
    for (size_t i = 0; i < some.size(); ++i) {
      likely_ids[i] = std::max(slots_[hashes[i] & mask].id, 0);
      __builtin_prefetch(&offsets_[likely_ids[i]]);
    }
    for (size_t i = 0; i < some.size(); ++i) __builtin_prefetch(bytes_.data() + offsets_[likely_ids[i]]);
    for (size_t i = 0; i < some.size(); ++i) some[i] = AddHashed(texts.GetView(some[i]), hashes[i]);
  }
}

Result<std::shared_ptr<arrow::ArrayData>> Interner::Finish(const std::shared_ptr<arrow::DataType>& type) const {
  if (bytes_.size() > std::numeric_limits<int32_t>::max()) return TooLarge("a column holds over 2 GiB of text");
  const RawVector<int32_t> offsets(offsets_.size());
  std::ranges::transform(offsets_, offsets.begin(), [](size_t offset) { return static_cast<int32_t>(offset); });
  const RawVector<char> bytes(bytes_.size());
  std::ranges::copy(bytes_, bytes.begin());
  return arrow::ArrayData::Make(type, size(), {nullptr, offsets.buffer(), bytes.buffer()}, 0);
}

inline int32_t Interner::AddHashed(std::string_view text, uint32_t hash) {
  const size_t mask = slots_.size() - 1;
  size_t at = hash & mask;
  for (; slots_[at].id >= 0; at = (at + 1) & mask) {
    if (slots_[at].hash == hash && Text(slots_[at].id) == text) return slots_[at].id;
  }
  const int32_t id = size();
  slots_[at] = {hash, id};
  bytes_.append(text);
  offsets_.push_back(bytes_.size());
  if (offsets_.size() * 2 > slots_.size()) Grow();
  return id;
}

void Interner::Grow() {
  RawVector<Slot> slots(slots_.size() * 2, Slot());
  const size_t mask = slots.size() - 1;
  for (const Slot& slot : slots_) {
    if (slot.id < 0) continue;
    size_t at = slot.hash & mask;
    while (slots[at].id >= 0) at = (at + 1) & mask;
    slots[at] = slot;
  }
  slots_ = std::move(slots);
}

}  // namespace tamp
