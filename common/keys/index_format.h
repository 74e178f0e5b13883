#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/keys/rules.h"
#include "common/model/key_state.h"

// What a key index holds. Each key begins with its space and its partition:
//   'k' partition, row key        -> the row's id, then its carried cells
//   't' partition, value, row id  -> nothing; one for each winning delete that could expire
//   'z' partition                 -> its marker; empty while a change is half made
namespace tamp::keys {

// It is in the folders' names. Raise it with any change here, or in row_keys.h or cells.h.
inline constexpr int kIndexFormatVersion = 1;

enum class Space : char { kKeys = 'k', kTombstones = 't', kMarkers = 'z' };

inline constexpr size_t kPrefixBytes = 5;
void AppendPrefix(Space space, int32_t partition, std::string& key);

// The keys from `first` up to but not including `end`.
struct KeyRange {
  std::string first;
  std::string end;
};
KeyRange RangeOf(Space space);
KeyRange RangeOf(Space space, int32_t partition);

struct Tombstone {
  int32_t partition = 0;
  double value = 0;
  int64_t row_id = 0;

  auto operator<=>(const Tombstone&) const = default;
};
std::string KeyOf(const Tombstone& tombstone);
int64_t RowIdOfTombstone(std::string_view key);

// How far a partition of the index has come.
struct Marker {
  LoadMark load;  // It has an entry for each valid row before `load.next_row_id`.
  uint64_t fingerprint = 0;
  int64_t entries = 0;                                              // At most this many, stale ones included.
  double unexpired_from = std::numeric_limits<double>::infinity();  // Tombstones of lower values are all stale.
};
using Markers = std::map<int32_t, Marker>;

std::string MarkerKey(int32_t partition);
std::string EncodeMarker(const Marker& marker);
std::optional<Marker> DecodeMarker(std::string_view bytes);

// The columns that entries are made of: the key, and the carried ones.
std::vector<std::string> IndexedColumns(const TableDefinition& table, const Rules& rules);

// Differs between definitions under which one stored row would have different entries.
uint64_t Fingerprint(const TableDefinition& table, const Rules& rules);

// Whether the partition can catch up from this marker, and is worth it. If not, it is cleared and rebuilt.
bool CanCatchUp(const Marker& marker, const PartitionKeys& keys, uint64_t fingerprint, int64_t stale_allowance);

}  // namespace tamp::keys
