#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/keys/index_db.h"

namespace tamp::keys {

// What is known of one key.
struct Entry {
  static constexpr int64_t kNoRow = -1;

  std::string cells;
  int64_t row_id = kNoRow;
  int32_t partition = 0;
  bool is_delete = false;
  bool indexed = false;  // The index has an entry for the key, be it stale.
  bool changed = false;
};

// The distinct keys of one chunk of rows, numbered in the order in which they came.
class EntryTable {
 public:
  // About what a key takes here, beside its own bytes and its cells.
  static constexpr int64_t kOverheadBytes = 160;

  // There will be at most this many keys.
  explicit EntryTable(size_t capacity);

  // A table is larger than the processor's cache. These begin to fetch what will be needed so many keys later.
  static constexpr int32_t kLookAhead = 8;
  void Expect(int32_t partition, std::string_view row_key) const;
  void Expect(uint32_t number) const {
    __builtin_prefetch(&entries_[number].cells);
    __builtin_prefetch(&entries_[number].changed);
  }

  uint32_t FindOrAdd(int32_t partition, std::string_view row_key);
  Entry& operator[](uint32_t number) { return entries_[number]; }
  std::vector<Entry>& entries() { return entries_; }
  std::string_view IndexKey(uint32_t number) const {
    return {keys_.data() + key_ends_[number], key_ends_[number + 1] - key_ends_[number]};
  }

  // Numbers the keys anew, in the index's order, and gives the new number of each old one. No key can be added after.
  std::vector<uint32_t> Sort();

  // Of a sorted table. Writes the changed entries, then the tombstones, and notes both in the markers.
  Status WriteTo(RunWriter& run, std::vector<Tombstone> tombstones, Markers& markers);

 private:
  struct Slot {
    uint32_t hash = 0;
    uint32_t number = UINT32_MAX;
  };

  size_t SharedBytes() const;
  std::vector<uint32_t> NumbersInOrder() const;

  std::vector<Slot> slots_;
  std::vector<Entry> entries_;
  std::string keys_;
  std::vector<size_t> key_ends_{0};
};

// Fills in an entry's row id and cells from what the index stores for it.
void ReadEntry(std::string_view stored, Entry& entry);

}  // namespace tamp::keys
