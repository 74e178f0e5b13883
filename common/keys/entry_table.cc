#include "common/keys/entry_table.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "common/base/checksum.h"

namespace tamp::keys {
namespace {

// The first eight bytes as a number that compares as they do.
uint64_t LeadingWord(std::string_view bytes) {
  uint64_t word = 0;
  std::memcpy(&word, bytes.data(), std::min(bytes.size(), sizeof word));
  return __builtin_bswap64(word);
}

uint32_t HashOfKey(int32_t partition, std::string_view row_key) {
  return static_cast<uint32_t>(Checksum(row_key)) + static_cast<uint32_t>(partition) * 0x9e3779b9U;
}

}  // namespace

EntryTable::EntryTable(size_t capacity) : slots_(std::bit_ceil(capacity + capacity / 2 + 1)) {
  entries_.reserve(capacity);
  key_ends_.reserve(capacity + 1);
}

void EntryTable::Expect(int32_t partition, std::string_view row_key) const {
  __builtin_prefetch(&slots_[HashOfKey(partition, row_key) & (slots_.size() - 1)]);
}

uint32_t EntryTable::FindOrAdd(int32_t partition, std::string_view row_key) {
  TAMP_CHECK(entries_.size() < slots_.size());
  const uint32_t hash = HashOfKey(partition, row_key);
  const size_t mask = slots_.size() - 1;
  size_t at = hash & mask;
  for (; slots_[at].number != UINT32_MAX; at = (at + 1) & mask) {
    const uint32_t number = slots_[at].number;
    // With equal keys, the hashes are equal only in one partition.
    if (slots_[at].hash == hash && IndexKey(number).substr(kPrefixBytes) == row_key) return number;
  }
  slots_[at] = {hash, static_cast<uint32_t>(entries_.size())};
  entries_.emplace_back().partition = partition;
  AppendPrefix(Space::kKeys, partition, keys_);
  key_ends_.push_back(keys_.append(row_key).size());
  return slots_[at].number;
}

// How far into the index keys all the row keys agree.
size_t EntryTable::SharedBytes() const {
  std::string_view shared = IndexKey(0).substr(kPrefixBytes);
  for (uint32_t number = 1; number < entries_.size() && !shared.empty(); ++number) {
    shared = {shared.begin(), std::ranges::mismatch(shared, IndexKey(number).substr(kPrefixBytes)).in1};
  }
  return kPrefixBytes + shared.size();
}

std::vector<uint32_t> EntryTable::NumbersInOrder() const {
  if (entries_.empty()) return {};
  struct Item {
    uint64_t word;
    int32_t partition;
    uint32_t number;
  };
  const size_t shared = SharedBytes();
  std::vector<Item> items(entries_.size());
  for (uint32_t number = 0; number < items.size(); ++number) {
    items[number] = {LeadingWord(IndexKey(number).substr(shared)), entries_[number].partition, number};
  }
  std::ranges::sort(items, [&](const Item& a, const Item& b) {
    if (a.partition != b.partition) return a.partition < b.partition;
    return a.word != b.word ? a.word < b.word : IndexKey(a.number) < IndexKey(b.number);
  });
  std::vector<uint32_t> numbers(items.size());
  std::ranges::transform(items, numbers.begin(), &Item::number);
  return numbers;
}

std::vector<uint32_t> EntryTable::Sort() {
  slots_ = std::vector<Slot>();
  const std::vector<uint32_t> order = NumbersInOrder();
  std::vector<uint32_t> new_numbers(order.size());
  EntryTable sorted(0);
  sorted.entries_.reserve(order.size());
  sorted.keys_.reserve(keys_.size());
  sorted.key_ends_.reserve(key_ends_.size());
  for (size_t place = 0; place < order.size(); ++place) {
    const auto ahead = [&](size_t keys) { return order[std::min(place + keys, order.size() - 1)]; };
    __builtin_prefetch(&key_ends_[ahead(2 * kLookAhead)]);
    __builtin_prefetch(IndexKey(ahead(kLookAhead)).data());
    Expect(ahead(kLookAhead));
    const uint32_t number = order[place];
    new_numbers[number] = static_cast<uint32_t>(sorted.entries_.size());
    sorted.entries_.push_back(std::move(entries_[number]));
    sorted.key_ends_.push_back(sorted.keys_.append(IndexKey(number)).size());
  }
  *this = std::move(sorted);
  return new_numbers;
}

Status EntryTable::WriteTo(RunWriter& run, std::vector<Tombstone> tombstones, Markers& markers) {
  std::string stored;
  for (uint32_t number = 0; number < entries_.size(); ++number) {
    const Entry& entry = entries_[number];
    if (!entry.changed) continue;
    stored.clear();
    AppendInteger(entry.row_id, stored);
    TAMP_TRY(run.Put(IndexKey(number), stored.append(entry.cells)));
    if (!entry.indexed) ++markers.at(entry.partition).entries;
  }
  std::sort(tombstones.begin(), tombstones.end());
  for (const Tombstone& tombstone : tombstones) {
    TAMP_TRY(run.Put(KeyOf(tombstone), ""));
    Marker& marker = markers.at(tombstone.partition);
    ++marker.entries;
    marker.unexpired_from = std::min(marker.unexpired_from, tombstone.value);
  }
  return {};
}

void ReadEntry(std::string_view stored, Entry& entry) {
  entry.row_id = static_cast<int64_t>(IntegerOf(*TakeCell(stored)));
  entry.cells = stored;
  entry.indexed = true;
}

}  // namespace tamp::keys
