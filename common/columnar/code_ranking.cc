#include "common/columnar/code_ranking.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>
#include <vector>

namespace tamp {
namespace {

// A code with its row, in one word. Sorting these moves half the bytes that WideItem does.
struct NarrowItem {
  static NarrowItem Make(uint64_t code, uint32_t row, int row_bits) { return {code << row_bits | row}; }
  uint64_t Code(int row_bits) const { return word >> row_bits; }
  uint32_t Row(int row_bits) const { return static_cast<uint32_t>(word & ((uint64_t{1} << row_bits) - 1)); }

  uint64_t word;
};

struct WideItem {
  static WideItem Make(uint64_t code, uint32_t row, int /*row_bits*/) { return {code, row}; }
  uint64_t Code(int /*row_bits*/) const { return code; }
  uint32_t Row(int /*row_bits*/) const { return row; }

  uint64_t code;
  uint32_t row;
};

// Stable, from the lowest digit to the highest.
template <typename Item>
void RadixSort(RawVector<Item>& items, int bits, int row_bits) {
  // Wider digits save passes, as long as each has several cache lines of items.
  const int max_digit_bits = std::clamp(row_bits - 6, 8, 14);
  const int passes = (bits + max_digit_bits - 1) / max_digit_bits;
  if (passes == 0) return;
  const int digit_bits = (bits + passes - 1) / passes;
  const uint64_t mask = (uint64_t{1} << digit_bits) - 1;
  constexpr size_t kItemsPerLine = 64 / sizeof(Item);
  const size_t last = items.size();
  RawVector<Item> spare(items.size());
  std::vector<uint32_t> starts(mask + 1);
  std::vector<uint32_t> next_counts(mask + 1);
  for (const Item& item : items) ++next_counts[item.Code(row_bits) & mask];
  for (int shift = 0; shift < bits; shift += digit_bits) {
    std::exclusive_scan(next_counts.begin(), next_counts.end(), starts.begin(), uint32_t{0});
    std::ranges::fill(next_counts, 0);
    Item* out = spare.data();
    for (const Item item : items) {
      const uint64_t digits = item.Code(row_bits) >> shift;
      const size_t place = starts[digits & mask]++;
      out[place] = item;
      __builtin_prefetch(out + std::min(place + kItemsPerLine, last), /*rw=*/1);
      ++next_counts[digits >> digit_bits & mask];
    }
    std::swap(items, spare);
  }
}

template <typename Item>
Ranking RankItems(std::span<const uint64_t> codes, int bits, int row_bits) {
  RawVector<Item> items(codes.size());
  for (uint32_t row = 0; row < codes.size(); ++row) items[row] = Item::Make(codes[row], row, row_bits);
  RadixSort(items, bits, row_bits);

  Ranking ranking{RawVector<uint32_t>(codes.size()), RawVector<uint32_t>(codes.size())};
  uint32_t groups = 0;
  uint64_t previous = codes.empty() ? 0 : ~items[0].Code(row_bits);
  for (const Item item : items) {
    // Written without a branch: a later row overwrites the entry unless this one began a group.
    ranking.first_row_of_group[groups] = item.Row(row_bits);
    groups += static_cast<uint32_t>(item.Code(row_bits) != previous);
    previous = item.Code(row_bits);
    ranking.group_of_row[item.Row(row_bits)] = groups - 1;
  }
  ranking.first_row_of_group.Truncate(groups);
  return ranking;
}

Ranking RankBySorting(std::span<const uint64_t> codes, int bits) {
  const auto row_bits = static_cast<int>(std::bit_width(codes.size()));
  return bits + row_bits <= 64 ? RankItems<NarrowItem>(codes, bits, row_bits)
                               : RankItems<WideItem>(codes, bits, row_bits);
}

// Numbers distinct codes in the order of their first appearance.
class CodeTable {
 public:
  const std::vector<uint64_t>& codes() const { return codes_; }

  void Prefetch(uint64_t code) const { __builtin_prefetch(&slots_[Home(code)]); }

  uint32_t Add(uint64_t code) {
    uint32_t& slot = Find(code);
    if (slot != kEmpty) return slot;
    const auto id = static_cast<uint32_t>(codes_.size());
    slot = id;
    codes_.push_back(code);
    if (codes_.size() * kSlotsPerCode > slots_.size()) Grow();
    return id;
  }

 private:
  static constexpr uint32_t kEmpty = ~uint32_t{0};
  // Slots are small, and a sparse table makes the first probe nearly always the last.
  static constexpr size_t kSlotsPerCode = 4;

  size_t Home(uint64_t code) const { return (code ^ code >> 29) * 0x9e3779b97f4a7c15ULL >> shift_; }

  uint32_t& Find(uint64_t code) const {
    size_t at = Home(code);
    while (slots_[at] != kEmpty && codes_[slots_[at]] != code) at = (at + 1) & (slots_.size() - 1);
    return slots_[at];
  }

  void Grow() {
    slots_ = RawVector<uint32_t>(slots_.size() * 2, kEmpty);
    --shift_;
    for (uint32_t id = 0; id < codes_.size(); ++id) Find(codes_[id]) = id;
  }

  int shift_ = 64 - 10;
  RawVector<uint32_t> slots_{size_t{1} << 10, kEmpty};
  std::vector<uint64_t> codes_;
};

// Codes that fall into so few groups would repeat within a sample, and the more so the less even the groups are.
bool MayBeFew(std::span<const uint64_t> codes, size_t max_groups) {
  constexpr size_t kSampleRows = 4096;
  if (codes.size() < 8 * kSampleRows) return true;
  CodeTable table;
  for (size_t i = 0; i < kSampleRows; ++i) table.Add(codes[i * (codes.size() / kSampleRows)]);
  const size_t repeats_if_even = kSampleRows * kSampleRows / 2 / max_groups;
  return kSampleRows - table.codes().size() >= repeats_if_even / 2;
}

}  // namespace

std::optional<Ranking> RankFewCodes(std::span<const uint64_t> codes, int bits, size_t max_groups) {
  constexpr size_t kLookAhead = 16;
  CodeTable table;
  RawVector<uint32_t> group_of_row(codes.size());
  std::vector<uint32_t> first_rows;
  for (uint32_t row = 0; row < codes.size(); ++row) {
    if (row + kLookAhead < codes.size()) table.Prefetch(codes[row + kLookAhead]);
    group_of_row[row] = table.Add(codes[row]);
    if (group_of_row[row] < first_rows.size()) continue;
    if (first_rows.size() == max_groups) return std::nullopt;
    first_rows.push_back(row);
  }
  Ranking distinct = RankBySorting(table.codes(), bits);
  for (uint32_t& group : group_of_row) group = distinct.group_of_row[group];
  for (uint32_t& row : distinct.first_row_of_group) row = first_rows[row];
  return Ranking{std::move(group_of_row), std::move(distinct.first_row_of_group)};
}

Ranking RankCodes(std::span<const uint64_t> codes, int bits) {
  // Beyond this the table leaves the processor's cache, and sorting is as quick.
  constexpr size_t kMaxHashedGroups = size_t{1} << 17;
  const size_t max_groups = std::min(kMaxHashedGroups, codes.size() / 4);
  std::optional<Ranking> hashed = MayBeFew(codes, max_groups) ? RankFewCodes(codes, bits, max_groups) : std::nullopt;
  return hashed ? std::move(*hashed) : RankBySorting(codes, bits);
}

RawVector<uint32_t> RowsInOrder(const Ranking& ranking) {
  const RawVector<uint32_t> starts(ranking.groups(), 0);
  for (const uint32_t group : ranking.group_of_row) ++starts[group];
  uint32_t total = 0;
  for (uint32_t& start : starts) start = std::exchange(total, total + start);
  RawVector<uint32_t> rows(total);
  for (uint32_t row = 0; row < total; ++row) rows[starts[ranking.group_of_row[row]]++] = row;
  return rows;
}

}  // namespace tamp
